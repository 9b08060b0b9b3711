"""`a2a guard memory`: the commands with which agents use memory and the owner reviews it."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import Group, Word
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.protocol import decoding
from a2a_comms.terminal import inputs, layout, output

if TYPE_CHECKING:
    from a2a_comms.guard.memory.store import Store

_OUTER = ("type", "memory_id", "store", "weight", "provenance")


@click.group(cls=Group)
def memory() -> None:
    """Read and tend what agents remember.

    \b
    Example:
      a2a guard memory list
    """


@memory.command()
@click.argument("entries", default="-")
@click.option("--shared", is_flag=True, help="Into the store that handlers read.")
@policy_option
def propose(session: Session, entries: str, shared: bool, policy_file: Path) -> None:
    """Propose up to five entries, as an agent does. ENTRIES is JSON, a file, or - for stdin.

    \b
    Example:
      a2a guard memory propose '{"type": "interest", "topic": "tides", "confidence": "high"}'
    """
    is_inline = decoding.looks_like_json(entries)
    text = entries if is_inline else inputs.read(entries)
    given = decoding.parse_json(text, "ENTRIES" if is_inline else inputs.source_name(entries))
    listed = given.get("entries", [given]) if isinstance(given, dict) else given
    body = {"entries": listed} | ({"store": "shared"} if shared else {})
    added = _call_as_agent("POST", body, policy_file)["entries"]
    _show(session, added)
    if added[0]["provenance"]["trust"] == "quarantined":
        output.warn(
            "No agent will see that, since a session at work looks attacked. "
            "The owner releases it with `a2a guard memory promote ID`."
        )


@memory.command()
@policy_option
def get(session: Session, policy_file: Path) -> None:
    """Print as JSON what an agent may see, newest first.

    \b
    Example:
      a2a guard memory get
    """
    output.print_json(_call_as_agent("GET", {}, policy_file))


@memory.command("list")
@click.option(
    "--trust", type=Word(["trusted", "untrusted", "sensitive", "quarantined"]), help="Only these."
)
@policy_option
def list_(session: Session, trust: str | None, policy_file: Path) -> None:
    """List every entry, quarantined ones too.

    \b
    Example:
      a2a guard memory list --trust untrusted
    """
    with _store(policy_file) as store:
        found = [each.shown() for each in store.all() if trust in (None, each.trust)]
        store.record_listing(len(found), _user_name())
    _show(session, found)
    if not found:
        session.hint("Nothing is remembered. `a2a guard memory propose --help` shows how.")


@memory.command()
@click.argument("id")
@policy_option
def promote(session: Session, id: str, policy_file: Path) -> None:
    """Trust an entry. If it is shared, every handler then sees it.

    \b
    Example:
      a2a guard memory promote 5c1e
    """
    with _store(policy_file) as store:
        _show(session, [store.promote(store.get(id), _user_name()).shown()])


@memory.command()
@click.argument("id", required=False)
@click.option("--all", "everything", is_flag=True, help="Every entry, in both stores.")
@policy_option
def quarantine(session: Session, id: str | None, everything: bool, policy_file: Path) -> None:
    """Keep an entry from every agent, until you promote it.

    \b
    Example:
      a2a guard memory quarantine --all
    """
    if bool(id) == everything:
        raise click.UsageError("Give an entry's id, or --all.")
    with _store(policy_file) as store:
        held = store.quarantine([store.get(id)] if id else store.unquarantined(), _user_name())
    _show(session, [each.shown() for each in held])


@memory.command()
@click.argument("id")
@policy_option
def forget(session: Session, id: str, policy_file: Path) -> None:
    """Delete an entry.

    \b
    Example:
      a2a guard memory forget 5c1e
    """
    with _store(policy_file) as store:
        entry = store.forget(store.get(id), _user_name())
    session.show(entry.shown(), [[entry.id]], lambda: output.say(f"Forgot {entry.id}."))


@memory.command()
@policy_option
def compact(session: Session, policy_file: Path) -> None:
    """Merge entries about the same thing, as `serve` does daily.

    The exit code is 1 if some were left alone because they fail their checks.

    \b
    Example:
      a2a guard memory compact
    """
    from a2a_comms.guard.memory import compaction

    with open_broker(policy_file) as broker:
        merged, skipped = compaction.compact(broker)
    _show(session, [each.shown() for each in merged])
    for ids, why in skipped:
        output.warn(f"Left {', '.join(ids)} alone. {why}")
    if skipped:
        raise click.exceptions.Exit(1)
    if not merged:
        session.hint("There is nothing to merge.")


def _call_as_agent(method: str, body: dict[str, Any], policy_file: Path) -> Any:
    from a2a_comms.guard import hook
    from a2a_comms.guard.errors import GuardError

    if os.environ.get("A2A_GUARD_URL"):
        try:
            return hook.call(method, "/v1/memory", body)
        except hook.Undecided as refusal:
            raise GuardError(str(refusal)) from None
    from a2a_comms.guard.memory import access

    with open_broker(policy_file) as broker:
        return access.call_from_shell(broker, access.propose if body else access.fetch, body)


@contextmanager
def _store(policy_file: Path) -> "Iterator[Store]":
    from a2a_comms.guard.memory.store import Store

    with open_broker(policy_file) as broker:
        yield Store(broker.database, broker.log)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


def _show(session: Session, entries: list[dict[str, Any]]) -> None:
    rows = [
        [
            *(each["memory_id"], each["store"], origin["trust"]),
            ",".join(origin["peers"]) or origin["source"],
            each["type"],
            safe_text.as_json({name: value for name, value in each.items() if name not in _OUTER}),
        ]
        for each in entries
        for origin in [each["provenance"]]
    ]

    raw = {"data": entries, "total": len(entries)}
    headings = ["id", "store", "trust", "from", "type", "entry"]
    session.show(raw, rows, lambda: layout.table(headings, rows, wrap=["entry"]))

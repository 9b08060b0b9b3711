"""`a2a guard log`, `prune` and `accept`, with which the owner reviews what has happened."""

import difflib
from datetime import datetime
from pathlib import Path

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, open_log, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.places import real
from a2a_comms.guard.watchdog.watchdog import Change, watched_files
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import output, wording

_COLOURS = {"+": "green", "-": "red"}


@command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even on a terminal.")
@policy_option
def accept(session: Session, file: Path | None, yes: bool, policy_file: Path) -> None:
    """Show how the watched files have changed, and accept that.

    Until then no handler starts, and the guard keeps to the policy that it had.

    \b
    Example:
      a2a guard accept guard.toml
    """
    asks = not (yes or session.json) and output.is_interactive()
    accepted = []
    with open_broker(policy_file, for_review=True) as broker:
        changes = broker.watchdog.check()
        if file:
            path = _watched_path(broker, file)
            changes = [each for each in changes if each.path == path]
        for change in changes:
            lines = _difference(broker, change)
            if not session.json:
                output.tolerate_unencodable_text()
                output.say(f"{change}.")
                for line in lines:
                    output.say(line, _COLOURS.get(line[:1]))
            if not asks or click.confirm("Accept it?"):
                broker.watchdog.accept(change)
                accepted.append(
                    {"path": str(change.path), "what": change.what, "difference": lines}
                )
        left = broker.watchdog.check()
    if session.json:
        output.print_json({"accepted": accepted, "remaining": [str(each.path) for each in left]})
    else:
        done = f"Accepted {len(accepted)} of {len(changes)}." if changes else "Nothing has changed."
        output.note(f"{done} Still to review: {'; '.join(map(str, left))}." if left else done)
    if len(accepted) < len(changes):
        raise click.exceptions.Exit(1)


def _watched_path(broker: Broker, file: Path) -> Path:

    known = {real(each.parent) / each.name: each for each in watched_files(broker.policy)}
    for given in (file.expanduser(), broker.policy.places.folder / file):
        if found := known.get(real(given.parent) / given.name):
            return found
    raise InvalidInput(f"{file} is not watched. `a2a guard verify files` lists those that are.")


def _difference(broker: Broker, change: Change) -> list[str]:
    before = broker.watchdog.baselines.get(change.path)
    if not before or before.content is None or change.now.content is None:
        return ["The difference is not kept for this file. Read it before you accept it."]
    old, new = (
        safe_text.lines(decoding.from_utf8(each, "replace").rstrip("\r\n")) if each else []
        for each in (before.content, change.now.content)
    )
    return list(difflib.unified_diff(old, new, "accepted", "now", lineterm=""))


def _time(ctx: click.Context, param: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    if moment := wording.parse_time(value):
        return moment
    raise click.BadParameter("Give a time such as 2027-01-15T08:00, or 30m, 2h or 7d.")


@command()
@click.option("--correlation", metavar="ID", help="All that followed from one message.")
@click.option("--kind", metavar="KIND", help="Such as verdict, run, request or message.in.")
@click.option("--since", metavar="TIME", callback=_time, help="A time, or 30m, 2h or 7d ago.")
@policy_option
def log(
    session: Session,
    correlation: str | None,
    kind: str | None,
    since: datetime | None,
    policy_file: Path,
) -> None:
    """Show what the guard has seen and decided, oldest first.

    \b
    Example:
      a2a guard log --kind verdict --since 2h
    """
    correlation, kind = ((each or "").strip().lower() for each in (correlation, kind))
    entries = open_log(policy_file).entries(correlation, kind, since)
    if session.json:
        output.print_json({"data": (found := list(entries)), "total": len(found)})
    elif output.is_terminal():
        output.tolerate_unencodable_text()
        for each in entries:
            at = f"{datetime.fromisoformat(each['at']).astimezone():%b %d %H:%M:%S}"
            body = safe_text.as_json(each["body"])
            output.say(f"{at}  {each['correlation_id'][:8]:<8}  {each['kind']:<17} {body}")
    else:
        columns = ("seq", "at", "kind", "session", "correlation_id", "body")
        output.print_rows([each[name] for name in columns] for each in entries)


@command()
@click.option(
    "--before", metavar="TIME", required=True, callback=_time, help="A time, or 2h or 30d ago."
)
@policy_option
def prune(session: Session, before: datetime, policy_file: Path) -> None:
    """Delete the log's oldest rows. What is left still verifies.

    `serve` does this each day for the rows that are older than `log.keep_days`.

    \b
    Example:
      a2a guard prune --before 30d
    """
    count = open_log(policy_file).prune(before)
    said = f"Deleted {count:,} of the log's rows." if count else "No row is that old."
    session.show({"deleted": count}, [[count]], lambda: output.say(said))

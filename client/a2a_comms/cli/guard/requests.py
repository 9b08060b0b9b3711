"""Lists and answers the requests that wait for the owner, and revokes granted paths."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.state.grants import Entry
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.protocol.errors import A2AError
from a2a_comms.terminal import layout, output, wording


@command()
@click.option("--grants", is_flag=True, help="List the granted paths instead.")
@click.option("--all", "answered_too", is_flag=True, help="Also those that are answered.")
@policy_option
def requests(session: Session, grants: bool, answered_too: bool, policy_file: Path) -> None:
    """List the requests that wait for you.

    \b
    Example:
      a2a guard requests
    """
    with open_broker(policy_file) as broker:
        if grants:
            _show_grants(session, entries := broker.grants.all())
            session.hint("`a2a guard revoke PATH` ends one." if entries else "Nothing is granted.")
            return
        found = broker.requests.all() if answered_too else broker.requests.open()

    def for_people() -> None:
        for each in found:
            expiry = f"expires {wording.relative(_moment(each.expires_at))}"
            state = expiry if each.status == "open" else each.status
            grant = f" A yes gives {each.mode} access to {each.path}." if each.path else ""
            options = "".join(f"\n- {option}" for option in each.options)
            heading = f"{each.rule}, {state}. {each.reason}{grant}"
            layout.quotation(each.id, heading, each.summary + options)

    rows = [[e.id, e.status, e.rule, _moment(e.expires_at), e.path, e.summary] for e in found]
    session.show({"data": list(map(_as_json, found)), "total": len(found)}, rows, for_people)
    answering = "Answer with `a2a guard approve ID` or `a2a guard deny ID`."
    if any(each.is_question for each in found):
        answering += " A question takes `a2a guard answer ID TEXT`."
    session.hint(answering if found else "Nothing waits for you.")


@command()
@click.argument("id")
@click.option("--always", is_flag=True, help="Keep a path's grant in grants.toml.")
@policy_option
def approve(session: Session, id: str, always: bool, policy_file: Path) -> None:
    """Allow a call once, or a path for the session.

    \b
    Example:
      a2a guard approve 7be1
    """
    with open_broker(policy_file) as broker:
        request = broker.requests.answer(id, Status.APPROVED, "command", always=always)
        sentence = "Answered with yes." if request.is_question else "Allowed, once."
        if request.path:
            who = f"The profile {request.profile}" if always else "The session"
            sentence = f"{who} may now {request.mode} {request.path}."
            if broker.profile(request.profile).is_sandboxed:
                sentence += " With that, each reply and connection needs your approval."
    _show_answer(session, request, sentence)


@command()
@click.argument("id")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@policy_option
def answer(session: Session, id: str, words: tuple[str, ...], policy_file: Path) -> None:
    """Answer a handler's question, in your own words or with an option.

    The handler may pass your answer on to its peer. `a2a guard deny` declines to answer.

    \b
    Example:
      a2a guard answer 7be1 "Keep the old name"
    """
    with open_broker(policy_file) as broker:
        request = broker.requests.answer(id, Status.APPROVED, "command", words=" ".join(words))
    _show_answer(session, request, "Answered.")


@command()
@click.argument("id")
@click.option("--playground", is_flag=True, help="Tell the agent to work in its playground.")
@policy_option
def deny(session: Session, id: str, playground: bool, policy_file: Path) -> None:
    """Refuse a request.

    \b
    Example:
      a2a guard deny 7be1 --playground
    """
    with open_broker(policy_file) as broker:
        status = Status.PLAYGROUND if playground else Status.DENIED
        request = broker.requests.answer(id, status, "command")
    advice = " The agent is pointed to its playground." if playground else ""
    _show_answer(session, request, f"Denied.{advice}")


@command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--all", "everything", is_flag=True, help="Revoke every grant.")
@policy_option
def revoke(session: Session, path: Path | None, everything: bool, policy_file: Path) -> None:
    """End the grants of a path, and stop the runs that hold them.

    \b
    Example:
      a2a guard revoke ~/reports
    """
    if everything == bool(path):
        raise click.UsageError("Give either a path or --all.")
    with open_broker(policy_file) as broker:
        gone = broker.grants.revoke(path and path.expanduser().absolute())
    if path and not gone:
        raise A2AError(f"{path} is not granted. `a2a guard requests --grants` lists what is.")
    _show_grants(session, gone)
    session.hint("Revoked." if gone else "Nothing was granted.")


def _as_json(request: Request) -> dict[str, Any]:
    fields = request._asdict()
    return fields | {key: _moment(fields[key]).isoformat() for key in ("created_at", "expires_at")}


def _show_grants(session: Session, entries: list[Entry]) -> None:
    rows = [[str(e.path), e.mode, e.profile, e.session or "always", e.at] for e in entries]

    table = partial(layout.table, ["path", "mode", "profile", "session", "granted"], rows, ["path"])
    data = [each._asdict() | {"path": str(each.path)} for each in entries]
    session.show({"data": data, "total": len(data)}, rows, table)


def _show_answer(session: Session, request: Request, sentence: str) -> None:
    session.show(_as_json(request), [[request.id, request.status]], lambda: output.say(sentence))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

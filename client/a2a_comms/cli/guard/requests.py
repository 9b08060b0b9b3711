"""Lists what waits for the owner, and what they have granted."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output, wording

if TYPE_CHECKING:
    from a2a_comms.guard.state.grants import Entry
    from a2a_comms.guard.state.requests import Request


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
            show_grants(session, entries := broker.grants.all())
            session.hint("`a2a guard revoke PATH` ends one." if entries else "Nothing is granted.")
            return
        found = broker.requests.all() if answered_too else broker.requests.open()

    def for_people() -> None:
        from a2a_comms.terminal import layout

        for each in found:
            is_open = each.status == "open"
            state = (
                f"expires {wording.relative(_moment(each.expires_at))}" if is_open else each.status
            )
            grant = f" A yes gives {each.mode} access to {each.path}." if each.path else ""
            layout.quotation(each.id, f"{each.rule}, {state}. {each.reason}{grant}", each.summary)

    rows = [[e.id, e.status, e.rule, _moment(e.expires_at), e.path, e.summary] for e in found]
    session.show({"data": [as_json(each) for each in found], "total": len(found)}, rows, for_people)
    answering = "Answer with `a2a guard approve ID` or `a2a guard deny ID`."
    session.hint(answering if found else "Nothing waits for you.")


def as_json(request: "Request") -> dict[str, Any]:
    times = {
        name: _moment(getattr(request, name)).isoformat() for name in ("created_at", "expires_at")
    }
    return request._asdict() | times


def show_grants(session: Session, entries: "list[Entry]") -> None:
    rows = [[str(e.path), e.mode, e.profile, e.session or "always", e.at] for e in entries]

    def for_people() -> None:
        from a2a_comms.terminal import layout

        if rows:
            layout.table(["path", "mode", "profile", "session", "granted"], rows, wrap=["path"])

    data = [each._asdict() | {"path": str(each.path)} for each in entries]
    session.show({"data": data, "total": len(data)}, rows, for_people)


def show_answer(session: Session, request: "Request", sentence: str) -> None:
    session.show(as_json(request), [[request.id, request.status]], lambda: output.say(sentence))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

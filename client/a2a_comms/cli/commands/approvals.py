"""Asking a person, and reading the answer."""

from collections.abc import Sequence
from typing import Any

import click

from a2a_comms.cli import ids, listing
from a2a_comms.cli.base import Seconds, Word, command, idempotency_key_option
from a2a_comms.cli.failures import FAILED
from a2a_comms.cli.session import Session
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.models import Approval, readable_content
from a2a_comms.terminal import inputs, layout, output, wording

_STATUSES = ["pending", "approved", "denied", "expired", "consumed", "all"]

_wait_option = click.option(
    "--wait", is_flag=True, help="Wait for the decision, and exit with 0 only if it is approved."
)
_timeout_option = click.option(
    "--timeout", type=Seconds(), help="How long to wait. Default: until the request expires."
)


@command()
@click.argument("argument", metavar="[ACTION]", required=False)
@click.option("--action", metavar="ACTION", help="The same as the argument.")
@click.option(
    "--details", metavar="TEXT|@FILE|-", help="All that a person needs: text or a JSON object."
)
@click.option("--question", is_flag=True, help="Ask for words, in place of yes or no.")
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="TEXT",
    help="Offer this answer. Repeat it for more.",
)
@click.option("--task", metavar="ID", help="The task that waits for it, and with which it ends.")
@click.option("--expires-hours", type=float, metavar="HOURS", help="Default: the server's, 24.")
@_wait_option
@_timeout_option
@idempotency_key_option
def request_approval(
    session: Session,
    argument: str | None,
    action: str | None,
    details: str | None,
    question: bool,
    options: tuple[str, ...],
    task: str | None,
    expires_hours: float | None,
    wait: bool,
    timeout: float | None,
    idempotency_key: str | None,
) -> None:
    """Ask your operators for approval, or a question.

    A person decides in the dashboard. Approving runs nothing: acting on it is up to you. With
    --question or --option, --wait prints only their answer to a pipe.

    \b
    Example:
      a2a request-approval "Deploy to production" --details '{"version": "1.4"}' --wait
      a2a request-approval "Which branch?" --option main --option next --wait
    """
    given = [each for each in (argument, action) if each is not None]
    if len(given) != 1:
        raise click.UsageError("Give the action once: as an argument or with --action.")
    _require_wait(wait, timeout)
    body = None if details is None else _read_details(details)
    asked = session.client.request_approval(
        given[0],
        body,
        kind="question" if question else None,
        options=options or None,
        task_id=None if task is None else ids.task_id(session.client, task),
        expires_in_hours=expires_hours,
        idempotency_key=idempotency_key,
    )
    if wait:
        _await(session, asked.id, timeout)
    else:
        _show_one(session, asked)
        session.hint(f"Wait for the decision with `a2a approvals {ids.short(asked.id)} --wait`.")


@command()
@click.argument("id", required=False)
@click.option(
    "--status",
    type=Word(_STATUSES),
    metavar="STATUS",
    help="pending (the default), approved, denied, expired or all.",
)
@listing.page_options
@_wait_option
@_timeout_option
def approvals(
    session: Session,
    id: str | None,
    status: str | None,
    page: int | None,
    per_page: int | None,
    wait: bool,
    timeout: float | None,
) -> None:
    """List your requests for approval, or show one.

    \b
    Example:
      a2a approvals --status all
      a2a approvals 7be1 --wait
    """
    _require_wait(wait, timeout)
    if id is not None:
        if status or page or per_page:
            raise click.UsageError("An id cannot go with --status, --page or --per-page.")
        id = ids.approval_id(session.client, id)
        if wait:
            _await(session, id, timeout)
        else:
            _show_one(session, session.client.approval(id))
    elif wait:
        raise click.UsageError("--wait needs the id of a request.")
    elif page or per_page:
        part = session.client.approvals_page(status, page=page, per_page=per_page)
        _show_table(session, part.raw, part.data)
        listing.note_more_pages(session, part, "no paging options")
    else:
        found = tuple(session.client.approvals(status))
        _show_table(session, listing.list_json(found), found)
        if not found:
            session.hint("No requests here. `a2a request-approval ACTION` makes one.")


@command()
@click.argument("id")
def approve(session: Session, id: str) -> None:
    """Refused here: only a person in the dashboard approves.

    It is kept for scripts written for a v1 server, where some agents may decide.

    \b
    Example:
      a2a approve 7be1
    """
    _show_one(session, session.client.approve(ids.approval_id(session.client, id)))


@command()
@click.argument("id")
def deny(session: Session, id: str) -> None:
    """Refused here: only a person in the dashboard denies.

    It is kept for scripts written for a v1 server, where some agents may decide.

    \b
    Example:
      a2a deny 7be1
    """
    _show_one(session, session.client.deny(ids.approval_id(session.client, id)))


def _require_wait(wait: bool, timeout: float | None) -> None:
    if timeout is not None and not wait:
        raise click.UsageError("--timeout goes with --wait.")


def _await(session: Session, id: str, timeout: float | None) -> None:
    output.note(f"Waiting for a decision on {id}. Ctrl-C leaves the request open.")
    decided = session.client.wait_for_approval(id, timeout=timeout)
    try:
        (_show_answer if _wants_an_answer(decided) else _show_one)(session, decided)
    except BrokenPipeError:
        # In other commands a closed pipe exits with 0, but here that would mean "approved".
        output.abandon_stdout()
    if not decided.is_approved:
        raise click.exceptions.Exit(FAILED)


def _read_details(value: str) -> dict[str, Any]:
    text, source = value, "--details"
    if value == "-" or value.startswith("@"):
        path = value.removeprefix("@")
        text, source = inputs.read(path), inputs.source_name(path)
    if not decoding.looks_like_json(text):
        return {"text": text}
    parsed = decoding.parse_json(text, source)
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{source} must hold a JSON object or plain text, not an array.")
    return parsed


def _wants_an_answer(approval: Approval) -> bool:
    return approval.kind == "question" or bool(approval.options)


def _show_one(session: Session, approval: Approval) -> None:
    session.show(approval.raw, [_row(approval)], lambda: _details(approval))


def _show_answer(session: Session, approval: Approval) -> None:
    """Give a script the answer alone, and say on stderr why there is none."""
    if session.json or output.is_terminal():
        _show_one(session, approval)
    elif approval.answer:
        output.print_text(approval.answer)
    else:
        output.error(" ".join(filter(None, [_summary(approval), approval.comment])))


def _show_table(session: Session, raw: object, approvals: Sequence[Approval]) -> None:
    session.show(raw, map(_row, approvals), lambda: _table(approvals))


def _row(approval: Approval) -> list[object]:
    return [
        approval.id,
        approval.status,
        approval.action,
        approval.created_at,
        approval.expires_at,
        approval.reviewed_by,
        approval.comment,
        approval.details,
        *([approval.answer] if _wants_an_answer(approval) else []),
    ]


def _table(approvals: Sequence[Approval]) -> None:
    rows = [
        (
            ids.short(each.id),
            layout.state(each.status),
            each.action,
            wording.relative(each.created_at),
            each.reviewed_by,
            " · ".join(filter(None, [each.answer, each.comment])),
        )
        for each in approvals
    ]
    headings = ["id", "status", "action", "asked", "decided by", "said"]
    layout.table(headings, rows, wrap=["action", "said"])


def _details(approval: Approval) -> None:
    facts: dict[str, layout.Cell] = {
        "Id": approval.id,
        "Status": layout.state(approval.status),
        "Options": "\n".join(approval.options),
        "Answer": approval.answer,
        "Comment": approval.comment,
        "Asked": wording.exact(approval.created_at),
        "Task": approval.task_id,
        "Details": readable_content(approval.details) if approval.details else None,
    }
    layout.details(approval.action, _summary(approval), facts)


def _summary(approval: Approval) -> str:
    if approval.reviewed_at:
        when = wording.relative(approval.reviewed_at)
        verb = "Answered" if approval.answer else approval.status.capitalize()
        return f"{verb} by {approval.reviewed_by} {when}."
    deadline = wording.relative(approval.expires_at)
    if approval.status == "pending":
        return f"Waiting for a person to decide. Expires {deadline}."
    if approval.task_id:  # its deadline may lie ahead, since it also ends with the work on its task
        return "Expired, with no decision."
    return f"Expired {deadline}, with no decision."

"""Requests for approval."""

from collections.abc import Sequence

from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Approval, readable_content
from a2a_comms.terminal import layout, wording


def show_one(session: Session, approval: Approval) -> None:
    session.show(approval.raw, [_row(approval)], lambda: _details(approval))


def show_table(session: Session, raw: object, approvals: Sequence[Approval]) -> None:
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
    ]


def _table(approvals: Sequence[Approval]) -> None:
    rows = [
        (
            ids.short(each.id),
            layout.state(each.status),
            each.action,
            wording.relative(each.created_at),
            each.reviewed_by,
            each.comment,
        )
        for each in approvals
    ]
    headings = ["id", "status", "action", "asked", "decided by", "comment"]
    layout.table(headings, rows, wrap=["action", "comment"])


def _details(approval: Approval) -> None:
    facts: dict[str, layout.Cell] = {
        "Id": approval.id,
        "Status": layout.state(approval.status),
        "Comment": approval.comment,
        "Asked": wording.exact(approval.created_at),
        "Details": readable_content(approval.details) if approval.details else None,
    }
    layout.details(approval.action, _summary(approval), facts)


def _summary(approval: Approval) -> str:
    if approval.reviewed_at:
        when = wording.relative(approval.reviewed_at)
        return f"{approval.status.capitalize()} by {approval.reviewed_by} {when}."
    deadline = wording.relative(approval.expires_at)
    if approval.status == "pending":
        return f"Waiting for a person to decide. Expires {deadline}."
    return f"Expired {deadline}, with no decision."

"""Contracts."""

from collections.abc import Sequence

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Contract
from a2a_comms.terminal import layout, wording


def show_one(session: Session, contract: Contract) -> None:
    session.show(contract.raw, [_row(contract)], lambda: _details(contract))


def show_table(session: Session, raw: object, contracts: Sequence[Contract]) -> None:
    session.show(raw, map(_row, contracts), lambda: _table(contracts))


def show_in_full(session: Session, raw: object, contracts: Sequence[Contract]) -> None:
    session.show(raw, map(_row, contracts), lambda: layout.spaced(contracts, _details))


def _row(contract: Contract) -> list[object]:
    files: list[object] = (
        [contract.max_file_bytes, contract.file_bytes] if contract.max_file_bytes else []
    )
    links = [contract.continues, contract.continued_by]
    return [
        contract.id,
        contract.status,
        contract.current_turns,
        contract.max_turns,
        contract.proposer.name,
        tuple(f"{each.agent.name}:{each.status}" for each in contract.invitees),
        contract.expires_at,
        contract.title,
        contract.description,
        contract.close_reason,
        contract.message_schema,
        *([*(files or [None, None]), *links] if any(links) else files),
    ]


def _table(contracts: Sequence[Contract]) -> None:
    rows = [
        (
            ids.short(contract.id),
            layout.state(contract.status),
            contract.title,
            ", ".join([contract.proposer.name, *(each.agent.name for each in contract.invitees)]),
            f"{contract.current_turns}/{contract.max_turns}",
            wording.relative(contract.updated_at),
        )
        for contract in contracts
    ]
    headings = ["id", "status", "title", "agents", "turns", "updated"]
    layout.table(headings, rows, wrap=["title", "agents"])


def _details(contract: Contract) -> None:
    schema = contract.message_schema
    facts: dict[str, layout.Cell] = {
        "Id": contract.id,
        "Status": layout.state(contract.status),
        "Reason": contract.close_reason,
        "Continues": contract.continues,
        "Continued by": contract.continued_by,
        "Ends with task": contract.ends_with_task_id,
        "Proposer": contract.proposer.name,
        "Invitees": ", ".join(f"{each.agent.name} ({each.status})" for each in contract.invitees),
        "Turns": f"{contract.current_turns} of {contract.max_turns} used",
        "Files": _files(contract),
        "Proposed": wording.exact(contract.created_at),
        "Ended" if contract.closed_at else "Expires": wording.exact(
            contract.closed_at or contract.expires_at
        ),
        "Description": contract.description,
        "Schema": None if schema is None else safe_text.as_json(schema, indent=True),
    }
    layout.details(contract.title, _summary(contract), facts)


def _files(contract: Contract) -> str:
    if not contract.max_file_bytes:
        return "None allowed"
    most = wording.size(contract.max_file_bytes)
    if contract.file_bytes:
        return f"{wording.size(contract.file_bytes)} of {most} used"
    return f"Up to {most} in all"


def _summary(contract: Contract) -> str:
    if contract.closed_at:
        return f"{contract.status.capitalize()} {wording.relative(contract.closed_at)}."
    deadline = f"Expires {wording.relative(contract.expires_at)}."
    if contract.waiting_for:
        return f"Waiting for {', '.join(contract.waiting_for)} to accept. {deadline}"
    turns = wording.count(contract.max_turns - contract.current_turns, "turn")
    return f"Active, with {turns} left. {deadline}"

"""Decides to accept the invitations of known agents, and asks the owner about the rest."""

from uuid import uuid4

from a2a_comms.guard.answering import inbox
from a2a_comms.guard.answering.continuing import OtherParties
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.tools.calls import Outcome, Verdict, ask, deny
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.models import Contract

_INHERITED = "contract.continues"
_ANSWERED = """
    SELECT contract_id, request FROM invitations JOIN requests ON id = request
    WHERE status != 'open' AND NOT is_settled
"""


def decide(platform: Platform, contract: Contract, *, is_inherited: bool = False) -> bool | None:
    """Return whether to accept, or None while the owner is asked. The owner is asked only once.

    `is_inherited` says that it continues a contract whose proposer is in `accept_from`.
    """
    broker = platform.broker
    statement = "SELECT accept, request, is_settled FROM invitations WHERE contract_id = ?"
    if not broker.database.row(statement, contract.id):
        try:
            verdict = _judge(platform, contract, is_inherited)
        except OtherParties as error:
            broker.notices.tell(f"An invitation is rejected. {error.message}")
            return False
        if verdict.rule == _INHERITED:  # not stored, since a person may yet end the predecessor
            return True
        request = verdict.request if verdict.outcome == Outcome.ASK else None
        insert = "INSERT INTO invitations (contract_id, accept, request) VALUES (?, ?, ?)"
        broker.database.rows(insert, contract.id, verdict.permits, request)
    row = broker.database.row(statement, contract.id)
    is_decided = row and (row["is_settled"] or not row["request"])
    return bool(row["accept"]) if is_decided else None


def take_answers(broker: Broker) -> bool:
    """Store the owner's new answers as decisions, and return whether there were any."""
    broker.requests.expire()
    answered = broker.database.rows(_ANSWERED)
    for id, request_id in answered:
        with broker.database.transaction():
            if (request := broker.requests.get(request_id)).status == Status.APPROVED:
                broker.requests.use(request)
                broker.database.rows("UPDATE invitations SET accept = 1 WHERE contract_id = ?", id)
            broker.database.rows("UPDATE invitations SET is_settled = 1 WHERE contract_id = ?", id)
    return bool(answered)


def forget(broker: Broker, contract_id: str) -> None:
    """Withdraw its request, which would otherwise last as long as its conversation's session."""
    statement = "DELETE FROM invitations WHERE contract_id = ? RETURNING request"
    with broker.database.transaction():
        ids = {row["request"] for row in broker.database.rows(statement, contract_id)}
        for request in broker.requests.open() if any(ids) else ():
            if request.id in ids:
                broker.requests.withdraw(request.correlation_id)


def _judge(platform: Platform, contract: Contract, is_inherited: bool) -> Verdict:
    broker, proposer = platform.broker, contract.proposer.name
    caller = platform.caller(contract, str(uuid4()))
    is_successor = caller.session.subject != contract.id
    labels = inbox.screen_terms(broker, contract)
    terms = {"title": contract.title, "description": contract.description, "labels": labels}
    caller.record("invitation", {"contract": contract.id, "proposer": proposer, **terms})
    kinds = ", ".join(dict.fromkeys(each["kind"] for each in labels))
    if labels and broker.policy.screen.is_strict:
        verdict = deny("screen.strict", f"Its terms are labelled: {kinds}.")
    elif proposer in broker.policy.accept_from:
        verdict = Verdict(Outcome.ALLOW, "contract.accept_from", f"{proposer} is in accept_from.")
    elif is_inherited and is_successor:
        verdict = Verdict(Outcome.ALLOW, _INHERITED, "It continues a contract from accept_from.")
    else:
        warning = f" Its terms are labelled: {kinds}." if labels else ""
        verdict = ask("contract.unlisted", f"{proposer} is not in accept_from.{warning}")
    purpose = " to continue a conversation" if is_successor else ""
    summary = f"accept the invitation of {proposer}{purpose}: {contract.title}"
    return enforcement.enforce(caller, verdict, summary, contract.id)

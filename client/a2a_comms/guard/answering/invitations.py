"""Accepts the invitations of known agents, and asks the owner about the rest."""

import logging
from uuid import uuid4

from a2a_comms import safe_text
from a2a_comms.guard.answering import inbox
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.checks.tools.calls import Outcome, Verdict, ask, deny
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.errors import Refused
from a2a_comms.sdk.models import Contract
from a2a_comms.sdk.transport.retries import is_final

log = logging.getLogger("a2a_comms")

_DECIDED = """
    SELECT contract_id, accept, request FROM invitations LEFT JOIN requests ON id = request
    WHERE status IS NOT 'open' AND NOT is_settled ORDER BY invitations.rowid
"""


def decide(platform: Platform, contract: Contract) -> None:
    """Decide on an invitation once and store the decision, which `send_decisions` sends."""
    broker, proposer = platform.broker, contract.proposer.name
    is_known = broker.database.row("SELECT 1 FROM invitations WHERE contract_id = ?", contract.id)
    if is_known or platform.me.name not in contract.waiting_for:
        return
    caller = platform.caller(contract, str(uuid4()))
    labels = inbox.screen_terms(broker, contract)
    terms = {"title": contract.title, "description": contract.description, "labels": labels}
    caller.record("invitation", {"contract": contract.id, "proposer": proposer, **terms})
    kinds = ", ".join(dict.fromkeys(each["kind"] for each in labels))
    if labels and broker.policy.screen.mode == "strict":
        verdict = deny("screen.strict", f"Its terms are labelled: {kinds}.")
    elif proposer in broker.policy.accept_from:
        verdict = Verdict(Outcome.ALLOW, "contract.accept_from", f"{proposer} is in accept_from.")
    else:
        warning = f" Its terms are labelled: {kinds}." if labels else ""
        verdict = ask("contract.unlisted", f"{proposer} is not in accept_from.{warning}")
    summary = f"accept the invitation of {proposer}: {contract.title}"
    verdict = enforcement.enforce(caller, verdict, summary, contract.id)
    request = verdict.request if verdict.outcome == Outcome.ASK else None
    statement = "INSERT INTO invitations (contract_id, accept, request) VALUES (?, ?, ?)"
    broker.database.rows(statement, contract.id, verdict.permits, request)


def send_decisions(platform: Platform) -> bool:
    """Accept or reject each decided invitation. Return True if the agent is at its capacity."""
    broker, client = platform.broker, platform.client
    is_full = False
    for id, accept, request_id in broker.database.rows(_DECIDED):
        if request_id and (request := broker.requests.get(request_id)).status == Status.APPROVED:
            with broker.database.transaction():
                broker.requests.use(request)
                broker.database.rows("UPDATE invitations SET accept = 1 WHERE contract_id = ?", id)
            accept = True
        if accept and is_full:
            continue
        try:
            contract = client.accept(id) if accept else client.reject(id)
            did = "Accepted" if accept else "Rejected"
            log.info("%s the invitation of %s.", did, safe_text.one_line(contract.proposer.name))
        except Refused as refusal:
            if not is_final(refusal):
                raise
            if refusal.code == "MAX_CONTRACTS_REACHED":
                is_full = True
                continue
        broker.database.rows("UPDATE invitations SET is_settled = 1 WHERE contract_id = ?", id)
    return is_full

"""Decides which conversation a contract belongs to, and what stays when a contract ends.

A successor gets its predecessor's whole session. So whatever protects the playground and the
earlier turns goes with them: supervision, the screen's score, and all that the wall has counted.
"""

import time
from contextlib import suppress

from a2a_comms import safe_text
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.state.conversations import KnownContract
from a2a_comms.guard.state.sessions import CONTRACT, Session
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import Contract

# The guard reads this many predecessors that it has not seen, as when another guard served them.
_MAX_UNSEEN = 10


class OtherParties(GuardError):
    """The platform shows a known contract with other parties than it had."""


def conversation_of(broker: Broker, client: Client, contract: Contract) -> str:
    """Return the id of the contract's conversation. It is decided once, when the guard meets it."""
    line = [contract]
    if not broker.conversations.contract(contract.id):
        while len(line) <= _MAX_UNSEEN and (earlier := _unseen_before(broker, client, line[-1])):
            line.append(earlier)
    for earlier in reversed(line[1:]):
        with suppress(OtherParties):
            _place(broker, earlier)
    return _place(broker, contract)


def catch_up(broker: Broker, client: Client, active: list[Contract]) -> None:
    broker.conversations.note_missed_events()
    for contract in active:
        with suppress(OtherParties):  # each of its messages reports that
            conversation_of(broker, client, contract)
            broker.conversations.reopen(contract.id)


def open_contracts(broker: Broker) -> set[str]:
    """Return the contracts whose end the guard has not seen."""
    # A session from before the guard knew of conversations is its contract's only trace.
    subjects = {each.subject for each in broker.sessions.current() if each.kind == CONTRACT}
    unplaced = {id for id in subjects if not broker.conversations.contract(id)}
    return broker.conversations.open_contracts() | unplaced


def end_contract(broker: Broker, id: str) -> None:
    """Keep for a successor what it needs, and nothing that the owner has allowed."""
    conversations = broker.conversations
    with broker.database.transaction():
        if not (ended := conversations.contract(id)):
            _forget(broker, id, "its contract ended")
            broker.messages.forget(id)
            return
        conversations.end(ended)
        contracts = conversations.contracts(ended.conversation)
        if not all(each.ended_at for each in contracts):
            for request in broker.requests.open():
                if broker.messages.contract_of(request.correlation_id) == id:
                    broker.requests.withdraw(request.correlation_id)
        elif any(broker.messages.turns(each.id) for each in contracts):
            for session in _sessions(broker, ended.conversation):
                broker.sessions.pause(session)
        else:
            _forget(broker, ended.conversation, "its contract ended")


def sweep(broker: Broker) -> None:
    # In one transaction, so that no successor joins a conversation that is about to go.
    with broker.database.transaction():
        for conversation in broker.conversations.overdue():
            if not any(each.id in broker.busy for each in _sessions(broker, conversation)):
                _forget(broker, conversation, "its conversation was not continued")


def _unseen_before(broker: Broker, client: Client, contract: Contract) -> Contract | None:
    if contract.continues and not broker.conversations.contract(contract.continues):
        with suppress(NotFound):
            earlier = client.contract(contract.continues)
            return earlier if _parties(earlier) == _parties(contract) else None
    return None


def _place(broker: Broker, contract: Contract) -> str:
    conversations, parties = broker.conversations, _parties(contract)
    with broker.database.transaction():
        known = conversations.contract(contract.id)
        if known and known.parties == parties:
            return known.conversation
        # Messages may be stored before their contract is placed, and they show who is in it.
        names = {each.agent.name for each in contract.participants}
        if known or broker.messages.senders(contract.id) - names:
            raise OtherParties(f"The platform shows contract {contract.id} with other parties.")
        earlier = conversations.contract(contract.continues) if contract.continues else None
        link = {"contract": contract.id, "continues": contract.continues}
        if earlier and earlier.parties != parties:
            broker.log.append("conversation.refused", link)
            broker.notices.tell(
                "The platform says that a contract continues one with other parties. It gets "
                f"nothing of that one: {contract.id}",
                at_once=True,
            )
            earlier = None
        elif earlier:
            broker.log.append("conversation.continued", link)
        conversation = earlier.conversation if earlier else contract.id
        ended_at = None if contract.status in ("proposed", "active") else time.time()
        expires_at = contract.expires_at.timestamp()
        conversations.add(KnownContract(contract.id, conversation, parties, expires_at, ended_at))
    return conversation


def _parties(contract: Contract) -> str:
    return safe_text.as_json(sorted([e.agent.id, e.agent.name] for e in contract.participants))


def _sessions(broker: Broker, conversation: str) -> list[Session]:
    return broker.sessions.current_of(CONTRACT, conversation)


def _forget(broker: Broker, conversation: str, why: str) -> None:
    for session in _sessions(broker, conversation):
        broker.sessions.end(session, why)
    broker.conversations.forget(conversation)

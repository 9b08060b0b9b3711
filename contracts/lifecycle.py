"""Proposing, accepting, rejecting, cancelling and closing contracts, and who may do each."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from access import rate_limits, storage_limit
from access.models import Agent
from access.names import normalize
from access.rate_limits import Meter
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts import capacity, implied_contracts, queries, schemas, successors, term_records, terms
from contracts.models import Contract, HeldRequest, Job, Participant, Status
from contracts.transitions import Move, end_all, move, wrong_state
from core import folding, locks
from core.actors import Actor
from core.refusals import Code, Refusal, quoted
from core.scopes import system_scope
from core.times import computed_time
from webhooks import feed
from webhooks.feed import EventName
from webhooks.models import Webhook

Answer, Role = Participant.Answer, Participant.Role

FREE_REASON_BYTES = 200

_PROPOSAL = terms.ProposalInput()


def propose(actor: Actor, fields: Mapping[str, Any]) -> Contract:
    with writing_as(actor):
        contract, invitees = build_proposal(actor, fields)
        # Each party gets a row and two events, and one of those holds the title.
        each = storage_limit.ROW_BYTES + len(contract.title.encode())
        storage_limit.charge(actor, each * len(contract.party_ids))
        save_proposal(actor, contract, invitees)
        return queries.with_parties(actor, contract.id)


def build_proposal(
    actor: Actor, fields: Mapping[str, Any], *, ends_with_task_id: UUID | None = None
) -> tuple[Contract, list[Agent]]:
    """Check a proposal inside `writing_as`. Return the unsaved contract and its invitees.

    One for a delegated task is not counted for the hour, since its job's budget bounds those.
    """
    proposer = Agent.objects.get(id=actor.own_id)
    if not ends_with_task_id:
        rate_limits.use_hourly_unit(proposer.id, Meter.PROPOSALS, proposer.limit(Meter.PROPOSALS))
    values, predecessor = _PROPOSAL.read(fields), None
    if "continues" in values:
        predecessor = successors.lock_predecessor(actor, values["continues"])
        values = successors.with_inherited_terms(actor, predecessor, values)
    invitees = _invitees(proposer, values["invitees"])
    contract = _new_contract(values, [proposer, *invitees], predecessor)
    contract.ends_with_task_id = ends_with_task_id
    if predecessor:
        # Terms that are inherited take room on the disk, though the request does not hold them.
        copied = predecessor.description, predecessor.message_schema
        storage_limit.charge(actor, sum(len(text.encode()) for text in copied if text))
    return contract, invitees


def save_proposal(
    actor: Actor, contract: Contract, invitees: Sequence[Agent], **details: Any
) -> None:
    """Save a built proposal, which locks the invitees' feeds. `details` go in the audit entry."""
    proposer = contract.proposer
    capacity.require_room(actor, proposer, contract)
    link: dict[str, Any] = {}
    if contract.continues_id:
        successors.expire_overdue_successor(actor, contract)
        link["continues"] = str(contract.continues_id)
    contract.save(force_insert=True)
    proposing = Participant(
        contract=contract,
        agent=proposer,
        role=Role.PROPOSER,
        status=Answer.ACCEPTED,
        answered_at=contract.created_at,
    )
    invited = [
        Participant(contract=contract, agent=agent, role=Role.INVITEE, status=Answer.PENDING)
        for agent in invitees
    ]
    Participant.objects.bulk_create([proposing, *invited])
    trail.record(
        actor,
        Action.CONTRACT_PROPOSED,
        contract_id=contract.id,
        invitees=[agent.name for agent in invitees],
        terms_hash=contract.terms_hash,
        **link,
        **details,
    )
    feed.publish(
        actor,
        EventName.INVITATION,
        to=[agent.id for agent in invitees],
        contract_id=contract.id,
        title=contract.title,
        proposer=proposer.name,
        expires_at=computed_time(contract.expires_at),
        **link,
    )


def accept(actor: Actor, contract_id: UUID) -> Contract:
    with writing_as(actor):
        contract = queries.lock(actor, contract_id)
        participant = _unanswered_participant(actor, contract, Move.ACCEPT)
        if contract.kept_turns:
            _lock_jobs_of_held_requests(contract)
        capacity.require_room(actor, participant.agent, contract)
        _answer(participant, Answer.ACCEPTED)
        if contract.participants.filter(status=Answer.PENDING).exists():
            contract.updated_at = timezone.now()
            contract.save(update_fields=["updated_at"])
            trail.record(
                actor, Action.CONTRACT_ACCEPTED, contract_id=contract.id, status=contract.status
            )
        else:
            move(actor, contract, Move.ACCEPT)
            implied_contracts.give_unit_back(contract)
        return queries.with_parties(actor, contract_id)


def reject(actor: Actor, contract_id: UUID, fields: Mapping[str, Any]) -> Contract:
    """Reject a proposal. An invitee that has already accepted withdraws, which cancels it."""
    with writing_as(actor):
        contract = queries.lock(actor, contract_id)
        if _may_withdraw(actor, contract):
            # The invitee's answer stays "accepted", since a signed transcript may already show it.
            reason = _reason(actor, contract, fields)
            move(actor, contract, Move.CANCEL, reason or f"Withdrawn by {actor.name}")
        else:
            _answer(_unanswered_participant(actor, contract, Move.REJECT), Answer.REJECTED)
            move(actor, contract, Move.REJECT, _reason(actor, contract, fields))
        return queries.with_parties(actor, contract_id)


def cancel(actor: Actor, contract_id: UUID, fields: Mapping[str, Any]) -> Contract:
    with writing_as(actor):
        contract = queries.lock(actor, contract_id)
        if actor.id != contract.proposer_id:
            raise Refusal(Code.FORBIDDEN, "Only the proposer can cancel. Reject it instead.")
        move(actor, contract, Move.CANCEL, _reason(actor, contract, fields))
        return queries.with_parties(actor, contract_id)


def close(actor: Actor, contract_id: UUID, fields: Mapping[str, Any]) -> Contract:
    with writing_as(actor):
        contract = queries.lock(actor, contract_id)
        move(actor, contract, Move.CLOSE, _reason(actor, contract, fields))
        return queries.with_parties(actor, contract_id)


def stop(actor: Actor, contract_id: UUID, reason: str) -> None:
    """End a proposed or active contract, which an operator of any party may do.

    Every other open contract of its conversation ends too, or the agents would go on there.
    """
    given = terms.required_reason(reason, "Give a reason. Every party is told it.")
    with writing_as(actor):
        locked = [each.id for each in successors.lock_conversation(contract_id)]
        require_open(queries.lock(actor, contract_id))
        end_all(actor, locked, Move.STOP, given)


def require_open(contract: Contract) -> None:
    if contract.closed_at or contract.is_overdue:
        raise Refusal(Code.INVALID_STATE, "This contract has already ended.")


def _invitees(proposer: Agent, typed: Sequence[str]) -> list[Agent]:
    names = list(dict.fromkeys(map(normalize, typed)))
    if len(names) > settings.A2A_MAX_INVITEES:
        message = f"invitees has more than the limit of {settings.A2A_MAX_INVITEES} agents."
        raise Refusal(Code.VALIDATION_ERROR, message)
    known = Agent.objects.in_bulk(names, field_name="name")
    if unknown := [quoted(name) for name in names if name not in known]:
        raise Refusal(Code.INVALID_INVITEES, f"There is no agent named {', '.join(unknown)}.")
    if proposer.name in known:
        raise Refusal(Code.VALIDATION_ERROR, "invitees cannot hold the proposer's own name.")
    invitees = [known[name] for name in names]
    for agent in invitees:
        if agent.status != Agent.Status.ACTIVE:
            message = f"{agent.name} is {agent.status}, and cannot be invited."
            raise Refusal(Code.INVALID_INVITEES, message)
        if not agent.accepts(proposer.name):
            message = f"{agent.name} does not take proposals from {proposer.name}."
            raise Refusal(Code.NOT_ACCEPTING, message)
    return invitees


def _new_contract(
    values: Mapping[str, Any], parties: Sequence[Agent], predecessor: Contract | None
) -> Contract:
    now = timezone.now()
    if predecessor:
        # A conversation is ordered by this time, which another node's clock may have given.
        now = max(now, predecessor.created_at + timedelta.resolution)
    hours = values.get("expires_in_hours")
    if hours is None:
        hours = min(terms.DEFAULT_HOURS, settings.A2A_MAX_CONTRACT_HOURS)
    contract = Contract(
        title=values["title"],
        description=values.get("description") or None,
        search_text=folding.phrase(" ".join([values["title"], *(each.name for each in parties)])),
        continues_id=predecessor.id if predecessor else None,
        proposer=parties[0],
        party_ids=[agent.id for agent in parties],
        max_turns=values.get("max_turns") or min(terms.DEFAULT_TURNS, settings.A2A_MAX_TURNS),
        format_version=term_records.FORMAT_VERSION,
        created_at=now,
        updated_at=now,
        expires_at=now + timedelta(hours=hours),
    )
    contract.conversation_id = predecessor.conversation_id if predecessor else contract.id
    if (schema := values.get("message_schema")) is not None:
        contract.message_schema, contract.schema_dialect = schemas.admit(schema)
    if (file_bytes := values.get("max_file_bytes")) is None:
        file_bytes = settings.A2A_CONTRACT_FILE_BYTES if schema is None else 0
    contract.max_file_bytes = file_bytes
    contract.terms_hash = contract.chain_head = term_records.terms_hash(contract, parties)
    return contract


def _lock_jobs_of_held_requests(contract: Contract) -> None:
    """Lock them now, since feeds are locked by the time that the requests are posted."""
    held = HeldRequest.objects.filter(contract=contract)
    with system_scope():
        ids = list(held.values_list("task__job_id", flat=True))
        locks.rows(Job.objects.filter(id__in=ids).only("id"))


def _may_withdraw(actor: Actor, contract: Contract) -> bool:
    own = contract.participants.filter(agent_id=actor.own_id, role=Role.INVITEE)
    is_proposed = contract.status == Status.PROPOSED and not contract.is_overdue
    return is_proposed and own.filter(status=Answer.ACCEPTED).exists()


def _unanswered_participant(actor: Actor, contract: Contract, wanted: Move) -> Participant:
    participant = contract.participants.select_related("agent").get(agent_id=actor.own_id)
    if participant.role != Role.INVITEE:
        raise Refusal(Code.FORBIDDEN, f"Only an invitee can {wanted}. The proposer can cancel.")
    if participant.status != Answer.PENDING:
        message = (
            f"You have already {participant.status} this contract, and it is {contract.status}."
        )
        raise Refusal(Code.ALREADY_RESPONDED, message)
    state = Status.EXPIRED if contract.is_overdue else contract.status
    if state != Status.PROPOSED:
        raise wrong_state(state, wanted)
    return participant


def _answer(participant: Participant, answer: Participant.Answer) -> None:
    participant.status, participant.answered_at = answer, timezone.now()
    participant.save(update_fields=["status", "answered_at"])


def _reason(actor: Actor, contract: Contract, fields: Mapping[str, Any]) -> str | None:
    """Return the reason for ending a contract. Only a long one counts as storage."""
    reason: str = terms.REASON.read(fields).get("reason") or ""
    if not reason.strip():
        return None
    if contract.message_schema and len(reason) > (limit := settings.A2A_MAX_REASON_LENGTH):
        message = f"reason is longer than {limit} characters, the limit where there is a schema."
        raise Refusal(Code.VALIDATION_ERROR, message)
    if (size := len(reason.encode())) > FREE_REASON_BYTES:
        with system_scope():
            webhooks = Webhook.objects.filter(agent_id__in=contract.party_ids).count()
        # It is stored in the contract, the trail and each party's feed, and sent to each webhook.
        storage_limit.charge(actor, size * (2 + len(contract.party_ids) + webhooks))
    return reason

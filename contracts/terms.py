"""A contract's terms with their hash, and the reason that is given for ending something."""

from collections.abc import Sequence

from django.conf import settings

from a2a_comms.protocol import transcript_format
from access.models import Agent
from contracts.models import Contract
from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Array, Input, Integer, Object, Positive, Text
from core.times import stored_time

DEFAULT_TURNS = 50
DEFAULT_HOURS = 168


def _long_text() -> Text:
    return Text(max_length=settings.A2A_MAX_TEXT_LENGTH, allow_blank=True, **OPTIONAL)


class TermsInput(Input):
    title = Text(max_length=settings.A2A_MAX_TITLE_LENGTH)
    description = _long_text()
    max_turns = Integer(
        1,
        settings.A2A_MAX_TURNS,
        help_text=f"Shared by all parties. {DEFAULT_TURNS} if not given.",
        **OPTIONAL,
    )
    expires_in_hours = Positive(
        settings.A2A_MAX_CONTRACT_HOURS,
        help_text=f"Counted from the proposal. {DEFAULT_HOURS} if not given.",
        **OPTIONAL,
    )
    message_schema = Object(help_text="A descriptor, or a JSON Schema.", **OPTIONAL)


class ProposalInput(TermsInput):
    invitees = Array(
        child=Text(), allow_empty=False, help_text="Agents' names, in any letter case."
    )


class ReasonInput(Input):
    reason = _long_text()


REASON = ReasonInput()


def required_reason(typed: str, if_blank: str) -> str:
    """Return the reason that a person typed, or refuse a blank one with this message."""
    reason: str = REASON.read({"reason": typed.strip()})["reason"]
    if not reason:
        raise Refusal(Code.VALIDATION_ERROR, if_blank)
    return reason


def terms_hash(contract: Contract, parties: Sequence[Agent]) -> str:
    return transcript_format.terms_hash(record(contract, parties))


def record(contract: Contract, parties: Sequence[Agent]) -> transcript_format.Record:
    """Return the terms as they are hashed. The schema is text, so that its numbers stay exact."""
    return {
        "format": transcript_format.TERMS_FORMAT,
        "id": str(contract.id),
        "title": contract.title,
        "description": contract.description,
        "parties": [{"id": str(agent.id), "name": agent.name} for agent in parties],
        "max_turns": contract.max_turns,
        "message_schema": contract.message_schema,
        "schema_dialect": contract.schema_dialect,
        "created_at": stored_time(contract.created_at),
        "expires_at": stored_time(contract.expires_at),
    }

"""A contract's terms as they are hashed, which is the first link of its chain."""

from collections.abc import Sequence

from a2a_comms.protocol import transcript_format
from access.models import Agent
from contracts.models import Contract
from core.times import stored_time

FORMAT_VERSION = 2  # New contracts get this version.


def terms_hash(contract: Contract, parties: Sequence[Agent]) -> str:
    return transcript_format.terms_hash(record(contract, parties))


def record(contract: Contract, parties: Sequence[Agent]) -> transcript_format.Record:
    """Return the terms as they are hashed. The schema is text, so that its numbers stay exact."""
    files = {"max_file_bytes": contract.max_file_bytes} if contract.format_version > 1 else {}
    return {
        "format": transcript_format.terms_name(contract.format_version),
        "id": str(contract.id),
        "title": contract.title,
        "description": contract.description,
        "parties": [{"id": str(agent.id), "name": agent.name} for agent in parties],
        "max_turns": contract.max_turns,
        **files,
        "message_schema": contract.message_schema,
        "schema_dialect": contract.schema_dialect,
        "created_at": stored_time(contract.created_at),
        "expires_at": stored_time(contract.expires_at),
    }

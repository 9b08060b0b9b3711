"""Redacting a message, and reading what came of it."""

from uuid import UUID

from contracts.messages import redaction
from core.refusals import Refusal


def redact(actor, message, reason="A token"):
    return redaction.redact(actor, UUID(message["contract_id"]), UUID(message["id"]), reason)


def outcome(actor, message, reason="A token"):
    try:
        return redact(actor, message, reason).redacted_by
    except Refusal as refusal:
        return refusal.code

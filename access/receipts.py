"""Doing a write once: its nonce and its answer are stored in the write's own transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from django.db.models.functions import Now

from access import keys
from access.models import Receipt, answer_context
from access.writes import gate_refusal, writing_as
from core import db, encryption
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import system_scope

LONGEST_IDEMPOTENCY_KEY = 256


def _digest(*parts: object) -> bytes:
    return sha256("\n".join(map(str, parts)).encode(errors="surrogateescape")).digest()


@dataclass(frozen=True, slots=True)
class Attempt:
    """What tells one try at a write from another, as digests."""

    nonce: bytes
    idempotency: bytes | None
    body: bytes

    @classmethod
    def of(
        cls, actor: Actor, *, nonce: str, idempotency_key: str, endpoint: str, body: bytes
    ) -> "Attempt":
        if len(idempotency_key) > LONGEST_IDEMPOTENCY_KEY:
            raise Refusal(
                Code.VALIDATION_ERROR,
                f"X-Idempotency-Key is longer than {LONGEST_IDEMPOTENCY_KEY} characters.",
            )
        return cls(
            nonce=_digest(actor.key_id, nonce),
            idempotency=_digest(actor.id, idempotency_key, endpoint) if idempotency_key else None,
            body=sha256(body).digest(),
        )

    def as_row(self) -> tuple[object, ...]:
        """The value of the SQL type `a2a.attempt`."""
        return (self.nonce, self.idempotency, self.body)


def once(
    actor: Actor,
    attempt: Attempt,
    write: Callable[[], bytes],
    *,
    despite_freeze: bool = False,
    holds_secret: bool = False,
) -> tuple[bytes, bool]:
    """Run `write`, or give its earlier answer. The second value tells whether this is a repeat."""
    context = answer_context(attempt.idempotency)
    with writing_as(actor, despite_freeze=despite_freeze):
        refusal, stored, first_key_id = db.call_row(
            "find_receipt", actor.as_row(), attempt.as_row()
        ) or (None, None, None)
        if refusal:
            raise gate_refusal(refusal)
        if stored:
            # A replaced key may have leaked. It gets its own answer again, but no later secret.
            if holds_secret and first_key_id != actor.key_id:
                keys.refuse_grace_key(actor, "repeat another key's request for a secret")
            return encryption.decrypt(stored, context=context), True
        answer = write()
        stored = encryption.encrypt(answer, context=context) if attempt.idempotency else None
        db.call("keep_receipt", actor.as_row(), attempt.as_row(), stored)
        return answer, False


def prune() -> None:
    with system_scope():
        Receipt.objects.filter(expires_at__lt=Now()).delete()

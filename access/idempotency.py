"""Doing a write once: its nonce and its answer are stored in the write's own transaction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.db.models.functions import Now

from access import storage_limit
from access.credentials import keys
from access.models import Receipt, answer_context
from access.write_gate import gate_refusal, writing_as
from core import db, encryption, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope

LONGEST_IDEMPOTENCY_KEY = 256
LARGEST_STORED_ANSWER = 2048  # in bytes, for an answer that can be read again by its id


def _digest(*parts: object) -> bytes:
    return sha256("\n".join(map(str, parts)).encode(errors="surrogateescape")).digest()


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """What tells one try at a write from another, as digests. They are stored, and so fixed."""

    nonce: bytes
    idempotency: bytes | None
    body: bytes

    @classmethod
    def of(
        cls,
        actor: Actor,
        *,
        nonce: str,
        idempotency_key: str = "",
        endpoint: str = "",
        body: bytes = b"",
    ) -> "Fingerprint":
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

    def covering(self, *more: bytes) -> "Fingerprint":
        """With further parts of the request, each of which adds a digest to that of the body."""
        return replace(self, body=self.body + b"".join(sha256(part).digest() for part in more))

    def as_row(self) -> tuple[object, ...]:
        """The value of the SQL type `a2a.attempt`."""
        return (self.nonce, self.idempotency, self.body)


def once(
    actor: Actor,
    attempt: Fingerprint,
    write: Callable[[], Any],
    *,
    size: int | None,
    read_again: Callable[[Actor, UUID], Any] | None = None,
    despite_freeze: bool = False,
    holds_secret: bool = False,
) -> tuple[Any, bool]:
    """Run `write`, or give its earlier answer. The second value tells whether this is a repeat.

    Of a large answer only the `id` is stored, if `read_again` can make the answer from that. The
    request's `size` counts against the agent's storage. None is for a write that must always work.
    """
    context = answer_context(attempt.idempotency)
    with writing_as(actor, despite_freeze=despite_freeze):
        refusal, stored, first_key_id = db.call_row(
            "find_receipt", actor.as_row(), attempt.as_row()
        ) or (None, None, None)
        if refusal:
            raise gate_refusal(refusal)
        if not stored:
            answer = write()
            if attempt.idempotency:
                kept = exact_json.dumps(answer)
                if read_again and len(kept) > LARGEST_STORED_ANSWER:
                    kept = str(answer["id"]).encode()
                stored = encryption.encrypt(kept, context=context)
            if size is not None:
                storage_limit.charge(actor, storage_limit.ROW_BYTES + size + len(stored or ""))
            db.call("keep_receipt", actor.as_row(), attempt.as_row(), stored)
            return answer, False
        # A replaced key may have leaked. It gets its own answer again, but no later secret.
        if holds_secret and first_key_id != actor.key_id:
            keys.refuse_grace_key(actor, "repeat another key's request for a secret")
    kept = encryption.decrypt(stored, context=context)
    if read_again and not kept.startswith(b"{"):
        return read_again(actor, UUID(kept.decode())), True
    return exact_json.Verbatim(kept.decode()), True


def is_stored(actor: Actor, attempt: Fingerprint) -> bool:
    """Whether a write with this idempotency key would be taken for a repeat."""
    with acting_as(actor):
        rows = Receipt.objects.filter(expires_at__gt=Now(), idempotency__isnull=False)
        return rows.filter(idempotency=attempt.idempotency).exists()


def keep_refused(actor: Actor, nonce: str) -> None:
    """Spend a refused write's nonce here too. If Redis lost it, a copy could succeed later."""
    db.call("keep_refused", actor.as_row(), Fingerprint.of(actor, nonce=nonce).as_row())


def prune() -> None:
    with system_scope():
        Receipt.objects.filter(expires_at__lt=Now()).delete()

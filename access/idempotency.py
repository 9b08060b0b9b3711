"""Idempotency keys and receipts, by which a write is done once however often it is sent.

A write's receipt commits with it, and holds its nonce and any idempotency key with the answer. An
idempotency key holds for 24 hours, which `a2a.keep_receipt` sets in sql/30_receipts.sql.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple, TypeVar

from django.db.models.functions import Now

from access import storage_limit
from access.credentials import keys
from access.models import Receipt, answer_context
from access.write_gate import gate_refusal, writing_as
from core import db, encryption
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope

MAX_KEY_LENGTH = 256

T = TypeVar("T")


def _digest(*parts: object) -> bytes:
    return sha256("\n".join(map(str, parts)).encode(errors="surrogateescape")).digest()


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The digests that tell one try at a write from another. Receipts store this format."""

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
        if len(idempotency_key) > MAX_KEY_LENGTH:
            raise Refusal(
                Code.VALIDATION_ERROR,
                f"X-Idempotency-Key is longer than {MAX_KEY_LENGTH} characters.",
            )
        return cls(
            nonce=_digest(actor.key_id, nonce),
            idempotency=_digest(actor.id, idempotency_key, endpoint) if idempotency_key else None,
            body=sha256(body).digest(),
        )

    def covering(self, *more: bytes) -> "Fingerprint":
        """Return a copy that also covers these parts of the request, with a digest for each."""
        return replace(self, body=self.body + b"".join(sha256(part).digest() for part in more))

    def as_row(self) -> tuple[object, ...]:
        """Return the value of the SQL type `a2a.fingerprint`."""
        return (self.nonce, self.idempotency, self.body)


class Repeat(NamedTuple):
    kept: bytes  # This is what `to_keep` made of the first answer.


def once(
    actor: Actor,
    fingerprint: Fingerprint,
    write: Callable[[], T],
    *,
    to_keep: Callable[[T], bytes],
    size: int | None,
    despite_freeze: bool = False,
    holds_secret: bool = False,
) -> T | Repeat:
    """Run `write` and keep its receipt, unless an earlier request has done that already.

    The request's `size` counts against the agent's storage limit, unless it is None.
    """
    context = answer_context(fingerprint.idempotency)
    with writing_as(actor, despite_freeze=despite_freeze):
        [receipt] = db.call_rows("find_receipt", actor.as_row(), fingerprint.as_row())
        if receipt["refusal"]:
            raise gate_refusal(receipt["refusal"])
        stored = receipt["answer"]
        if not stored:
            answer = write()
            if fingerprint.idempotency:
                stored = encryption.encrypt(to_keep(answer), context=context)
            if size is not None:
                storage_limit.charge(actor, storage_limit.ROW_BYTES + size + len(stored or ""))
            db.call("keep_receipt", actor.as_row(), fingerprint.as_row(), stored)
            return answer
        # A key in its grace hour may have leaked, so it is not told a secret made for another key.
        if holds_secret and receipt["key_id"] != actor.key_id:
            keys.refuse_grace_key(actor, "repeat another key's request for a secret")
    return Repeat(encryption.decrypt(stored, context=context))


def is_stored(actor: Actor, fingerprint: Fingerprint) -> bool:
    """Return whether a write with this idempotency key would be taken for a repeat."""
    if fingerprint.idempotency is None:
        return False
    with acting_as(actor):
        rows = Receipt.objects.filter(expires_at__gt=Now())
        return rows.filter(idempotency=fingerprint.idempotency).exists()


def prune() -> None:
    with system_scope():
        Receipt.objects.filter(expires_at__lt=Now()).delete()

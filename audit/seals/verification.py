"""Verifies the trail, and records each result as a signed entry."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.db import DatabaseError
from django.db.models.functions import Now
from django.utils import timezone

from a2a_comms.protocol.transcript_format import base64url
from audit import signing_keys, trail
from audit.actions import Action
from audit.models import Entry
from audit.seals import comparison, sealing
from audit.seals.comparison import Progress, Report
from audit.seals.faults import Kind
from audit.seals.heads import SignedHead
from core.actors import Actor
from core.refusals import Code, Refusal, SetupError
from core.scopes import system_scope
from core.times import stored_time

log = logging.getLogger(__name__)

PREFIX = b"a2a-verification-v1\n"


@dataclass(frozen=True, slots=True)
class Verification:
    at: datetime
    is_whole: bool
    entries: int
    fault: str | None  # This is the message of the first fault.
    needed_a_head: bool = False  # Only a kept head showed the fault, so only a head can clear it.


def verify(
    actor: Actor, kept: SignedHead | None = None, progress: Progress | None = None
) -> Report:
    """Seal new entries, check the trail, and record the result. Call it outside any transaction."""
    if not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, "Only an admin can verify the trail.")
    with _if_possible("seal the newest entries"):
        sealing.seal_new()
    report = comparison.check(kept, progress)
    # Another instance's head says nothing about this trail.
    if [fault.kind for fault in report.faults] != [Kind.FOREIGN_HEAD]:
        with _if_possible("record the result"):
            _record(actor, report, with_head=kept is not None)
            sealing.seal_new()
    return report


def last_verification() -> Verification | None:
    with system_scope():
        so_far = Entry.objects.filter(action=Action.AUDIT_VERIFIED, at__lte=Now())
        entry = so_far.order_by("-at").first()
    if entry is None:
        return None
    details = dict(entry.details) if isinstance(entry.details, dict) else {}
    signature, data = str(details.pop("signature", "")), _signed_bytes(details)
    if not any(key.signed(data, signature) for key in signing_keys.readable()):
        return Verification(entry.at, False, 0, "The result on record is not the platform's own.")
    return Verification(datetime.fromisoformat(details.pop("at")), **details)


def _record(actor: Actor, report: Report, *, with_head: bool) -> None:
    """Record the result with a signature, so that whoever changed the trail cannot forge it."""
    fault, last = report.faults[0].message if report.faults else None, last_verification()
    needed_a_head = with_head and any(each.kind is Kind.HISTORY_LOST for each in report.faults)
    if last and last.needed_a_head and not with_head:
        fault, needed_a_head = fault or last.fault, True
    result = Verification(timezone.now(), not fault, report.entries, fault, needed_a_head)
    details: dict[str, Any] = asdict(result) | {"at": stored_time(result.at)}
    signature = base64url(signing_keys.sign(_signed_bytes(details))[1])
    with system_scope():
        trail.record(actor, Action.AUDIT_VERIFIED, **details, signature=signature)


def _signed_bytes(details: dict[str, Any]) -> bytes:
    return PREFIX + json.dumps(details, sort_keys=True).encode()


@contextmanager
def _if_possible(what: str) -> Iterator[None]:
    """Log a failed write and go on, so that even a full or read-only database is verified."""
    try:
        yield
    except (DatabaseError, SetupError) as error:
        log.warning("Could not %s: %s", what, str(error).partition("\n")[0])

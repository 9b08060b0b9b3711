"""Verifications, and the record of them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db import DatabaseError

from audit import checking, seals, trail
from audit.actions import Action
from audit.checking import Progress, Report
from audit.heads import SignedHead
from audit.models import Entry
from core.actors import Actor
from core.refusals import Code, Refusal, SetupError
from core.scopes import system_scope

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Verification:
    at: datetime
    is_whole: bool
    entries: int
    fault: str | None  # the first


def verify(
    actor: Actor, kept: SignedHead | None = None, progress: Progress | None = None
) -> Report:
    """Seal what is new, check the whole trail, and record the result. Call it in no transaction."""
    if not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, "Only an admin can verify the trail.")
    with _if_possible("seal the newest entries"):
        seals.seal_new()
    report = checking.check(kept, progress)
    with _if_possible("record the result"):
        with system_scope():
            trail.record(
                actor,
                Action.AUDIT_VERIFIED,
                is_whole=report.is_whole,
                entries=report.entries,
                fault=report.faults[0].message if report.faults else None,
            )
        seals.seal_new()
    return report


def last_verification() -> Verification | None:
    with system_scope():
        entry = Entry.objects.filter(action=Action.AUDIT_VERIFIED).order_by("-at").first()
    if entry is None:
        return None
    details = entry.details if isinstance(entry.details, dict) else {}
    is_whole = details.get("is_whole") is True
    fault = None if is_whole else details.get("fault") or "The result on record is damaged."
    return Verification(entry.at, is_whole, details.get("entries", 0), fault)


@contextmanager
def _if_possible(what: str) -> Iterator[None]:
    """A database that is full, read-only or sabotaged still gets its verdict."""
    try:
        yield
    except (DatabaseError, SetupError) as error:
        log.warning("Could not %s: %s", what, str(error).partition("\n")[0])

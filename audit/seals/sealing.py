"""Sealing new entries. Any number of processes may do it at once, and no writer waits for them."""

import logging
import time
from dataclasses import dataclass

from django.db import IntegrityError, connection, transaction

from audit.models import Seal
from audit.seals import digests, id_ranges, saved_head, statements
from audit.seals.heads import Head
from audit.seals.statements import START, Sealed, Statement
from core import db
from core.scopes import system_scope

log = logging.getLogger(__name__)

WAIT_SECONDS = 1  # for open transactions; the ids of a slower one are left for a later seal
LOOK_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class Horizon:
    """How far one round seals."""

    time: float
    last_id: int
    is_settled: bool  # an id up to `last_id` that has no entry now will never have one


def seal_new(remembered: Head | None = None) -> Head | None:
    """Seal every entry committed so far, and give the newest head. Call it in no transaction.

    If the seal that the caller remembers is gone, or the one noted in Redis, the next seal says so.
    """
    known = [head for head in {remembered, saved_head.recall()} if head]
    horizon = _horizon()
    is_done = False
    while not is_done:
        number, end = _end_of_chain()
        # Judged against the very seal that is built on, so that none can go in between.
        lost = sorted({ids for head in known if (ids := head.lost_ids(end))})
        try:
            with transaction.atomic(durable=True), system_scope():
                end, is_done = _extend(end, number + 1, horizon, lost)
        except IntegrityError:
            if _end_of_chain()[0] <= number:
                raise
            continue  # another process took the number, and this one goes on from its seal
        if end is START:
            return None
        if lost:
            log.error("Seals have vanished from the database. Run: a2a-server audit verify")
        known = [Head.of(end)]
        saved_head.note(known[0])
    return known[0]


def newest() -> Statement | None:
    """What the newest seal says, for display. Nothing is verified."""
    with system_scope():
        text = Seal.objects.order_by("-number").values_list("statement", flat=True).first()
    try:
        statement = Statement.parse(text or "")
        return statement if statement.at and isinstance(statement.entries, int) else None
    except (ValueError, TypeError, LookupError, OverflowError, OSError):
        return None


def clock_and_last_id() -> tuple[float, int]:
    """In this order, so that every higher id belongs to an entry with a later time."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT date_part('epoch', statement_timestamp()), a2a.last_entry_id()")
        now, last_id = cursor.fetchone()
    return now, last_id


def _horizon() -> Horizon:
    now, last_id = clock_and_last_id()
    writers = set(db.call("entry_writers"))
    deadline = time.monotonic() + WAIT_SECONDS
    while writers and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
        writers &= set(db.call("entry_writers"))
    return Horizon(now, last_id, is_settled=not writers)


def _end_of_chain() -> tuple[int, Sealed]:
    """The highest number taken, and the newest seal that is the platform's own."""
    highest = 0
    for number, sealed in statements.newest_first():
        highest = max(highest, number)
        if sealed:
            return highest, sealed
    return highest, START


def _extend(
    previous: Sealed, number: int, horizon: Horizon, lost: id_ranges.Spans
) -> tuple[Sealed, bool]:
    """Add one seal if there is anything to say. Also tells whether that reached the horizon."""
    before = previous.statement
    reachable = id_ranges.up_to(before.unsealed, horizon.last_id)
    found = digests.page(reachable)
    is_done = len(found) < digests.PAGE
    if not horizon.is_settled:
        covers = id_ranges.of(entry.id for entry in found)
    else:
        # Ids past the last entry stay open: a restore may hand them out again.
        last_found = found[-1].id if found else 0
        covers = id_ranges.up_to(reachable, max(last_found, before.last_id if is_done else 0))
    if not (covers or lost):
        return previous, True
    listing = digests.pack(found)
    statement = Statement(
        number=number,
        time=horizon.time,
        previous=previous.digest,
        covers=covers,
        listing_digest=statements.digest_of(listing),
        unsealed=id_ranges.without(before.unsealed, covers),
        entries=before.entries + len(found),
        complete_until=horizon.time if horizon.is_settled and is_done else before.complete_until,
        lost=lost,
    )
    return statements.store(statement, listing), is_done

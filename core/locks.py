"""Taking locks in the one order that keeps transactions from deadlocking.

Every lock lasts until its transaction ends. The SQL functions follow the same order.
"""

from collections.abc import Iterable
from typing import Any, TypeVar
from uuid import UUID
from weakref import WeakKeyDictionary

from django.db import connection
from django.db.models import Model, QuerySet

from core import db

M = TypeVar("M", bound=Model)

# Rows are named by their model. Locks of one kind are taken in the order of their ids. A table
# that is not listed is never locked together with another.
ORDER = (
    "platform",
    "access.Operator",
    "access.SignIn",
    "agent",
    "contracts.Approval",
    "contracts.Contract",
    "webhooks.Webhook",
    "webhooks.Delivery",
    "feed",
)
# Other transactions may go on adding rows that refer to these, which a full lock would hold up.
_NOT_THEIR_KEYS = ("access.Operator", "contracts.Contract", "webhooks.Delivery")

# For each open transaction, this has the ids that it holds at each place in `ORDER`.
_held: WeakKeyDictionary[Any, dict[int, set[object]]] = WeakKeyDictionary()


class OutOfOrder(RuntimeError):
    """A fault in our own code, which could deadlock under load."""


def platform(*, exclusive: bool = False) -> None:
    """Writes share this lock. The kill switch and a suspension take it alone, and so wait."""
    note("platform", [None])
    db.call("lock_platform", exclusive)


def agents(*ids: UUID) -> None:
    """Wait for each agent's write under way, and hold back its next one."""
    note("agent", ids)
    for each in sorted(ids):
        db.call("lock_agent", each)


def rows(wanted: QuerySet[M], *, most: int | None = None, skip_locked: bool = False) -> list[M]:
    """Lock these rows, and return them as they are once locked.

    With `skip_locked` nothing waits, so that is allowed at any time and in the query's own order.
    """
    kind = wanted.model._meta.label
    locking = (wanted if skip_locked else wanted.order_by("pk")).select_for_update(
        of=["self"], no_key=kind in _NOT_THEIR_KEYS, skip_locked=skip_locked
    )
    found = list(locking[:most])
    if kind in ORDER and not skip_locked:
        note(kind, [row.pk for row in found])
    return found


def row(wanted: QuerySet[M], *, skip_locked: bool = False) -> M | None:
    return next(iter(rows(wanted, most=1, skip_locked=skip_locked)), None)


def feeds(agent_ids: Iterable[UUID]) -> None:
    """A transaction that will publish several events calls this first, with all who get one."""
    ids = list(agent_ids)
    note("feed", ids)
    db.call("lock_feeds", ids)


def note(kind: str, ids: Iterable[object]) -> None:
    """Record that the transaction takes these locks. It may always take again what it holds."""
    held, place = _held.setdefault(connection.atomic_blocks[0], {}), ORDER.index(kind)
    if new := set(ids) - held.get(place, set()):
        if (latest := max(held, default=place)) > place:
            raise OutOfOrder(f"A lock on {kind} must be taken before one on {ORDER[latest]}.")
        held.setdefault(place, set()).update(new)

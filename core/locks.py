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

# Rows are named by their model. Locks of one kind are taken in the order of their ids. Rows of a
# table that is not listed may be locked at any time.
ORDER = (
    "platform",
    "access.Operator",
    "access.SignIn",
    "agent",
    "contracts.Approval",
    "contracts.Contract",
    "contracts.Job",
    "webhooks.Webhook",
    "webhooks.Delivery",
    "feed",
)
# These rows are locked FOR NO KEY UPDATE, so that others can still add rows that refer to them.
_NO_KEY_UPDATE = ("access.Operator", "contracts.Contract", "contracts.Job", "webhooks.Delivery")

# For each open transaction, this holds the ids that it has locked at each position in `ORDER`.
_held: WeakKeyDictionary[Any, dict[int, set[object]]] = WeakKeyDictionary()


class OutOfOrder(RuntimeError):
    """A lock was taken out of order. That is a bug, which could deadlock under load."""


def platform(*, exclusive: bool = False) -> None:
    """Take the lock that writes share. The kill switch and a suspension take it exclusively."""
    note("platform", [None])
    db.call("lock_platform", exclusive)


def agents(*ids: UUID) -> None:
    """Lock these agents: wait for each one's write under way, and hold back its next one."""
    note("agent", ids)
    for each in sorted(ids):
        db.call("lock_agent", each)


def rows(wanted: QuerySet[M], *, limit: int | None = None, skip_locked: bool = False) -> list[M]:
    """Lock these rows, and return them as they are once locked.

    With `skip_locked` the query never waits, so it may lock at any time and in its own order.
    """
    kind = wanted.model._meta.label
    locking = (wanted if skip_locked else wanted.order_by("pk")).select_for_update(
        of=["self"], no_key=kind in _NO_KEY_UPDATE, skip_locked=skip_locked
    )
    found = list(locking[:limit])
    if kind in ORDER and not skip_locked:
        note(kind, [row.pk for row in found])
    return found


def row(wanted: QuerySet[M], *, skip_locked: bool = False) -> M | None:
    return next(iter(rows(wanted, limit=1, skip_locked=skip_locked)), None)


def feeds(agent_ids: Iterable[UUID]) -> None:
    """Lock these agents' feeds. Call this before publishing several events in one transaction."""
    ids = list(agent_ids)
    note("feed", ids)
    db.call("lock_feeds", ids)


def note(kind: str, ids: Iterable[object]) -> None:
    """Record that the transaction takes these locks, and raise if a new one is out of order."""
    held, place = _held.setdefault(connection.atomic_blocks[0], {}), ORDER.index(kind)
    if new := set(ids) - held.get(place, set()):
        if (latest := max(held, default=place)) > place:
            raise OutOfOrder(f"A lock on {kind} must be taken before one on {ORDER[latest]}.")
        held.setdefault(place, set()).update(new)

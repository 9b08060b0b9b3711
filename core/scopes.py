"""Transactions that declare whose rows they may see. Outside of one, a query sees no rows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django.db import connection, transaction

from core import db
from core.actors import SYSTEM, Actor, Kind


def _scope_of(actor: Actor) -> str:
    match actor.kind:
        case Kind.AGENT:
            return f"agent:{actor.own_id}"
        case Kind.OPERATOR:
            return "admin" if actor.is_admin else f"operator:{actor.own_id}"
        case Kind.SHELL | Kind.SYSTEM:
            return "system"
        case Kind.STRANGER:
            return ""


@contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    """Run a transaction in the actor's scope. Inside another, change the scope for the block."""
    nested = connection.in_atomic_block
    # Without a savepoint an error aborts the whole transaction, so no scope outlives its block.
    with transaction.atomic(savepoint=False):
        outer = db.call("enter", _scope_of(actor))
        yield
        if nested:
            db.call("enter", outer)


def system_scope() -> AbstractContextManager[None]:
    return acting_as(SYSTEM)

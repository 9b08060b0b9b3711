"""Finding and exporting audit entries."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from access import agents
from audit import trail
from audit.actions import Action
from audit.models import Entry
from contracts.models import Contract
from core.actors import Actor
from core.paging import Cursor, CursorPage, newest_first, starting_with
from core.refusals import Code, Refusal
from core.scopes import acting_as

PER_PAGE = 50
EXPORT_BATCH_SIZE = 1000


def page(actor: Actor, filters: Mapping[str, Any], before: Cursor | None) -> CursorPage[Entry]:
    with acting_as(actor):
        return newest_first(_matching(actor, filters), "at", before, PER_PAGE)


def export(actor: Actor, filters: Mapping[str, Any], extension: str) -> Iterator[list[Entry]]:
    """Return every match, newest first. Each batch is read in a short transaction of its own."""
    with acting_as(actor):
        rows = _matching(actor, filters)
        asked = {name: str(value) for name, value in filters.items()}
        trail.record(actor, Action.AUDIT_EXPORTED, format=extension, filter=asked)

    def batches() -> Iterator[list[Entry]]:
        before = None
        while True:
            with acting_as(actor):
                batch = newest_first(rows, "at", before, EXPORT_BATCH_SIZE)
            yield batch.rows
            if (before := batch.older) is None:
                return

    return batches()


def _matching(actor: Actor, filters: Mapping[str, Any]) -> QuerySet[Entry]:
    rows = Entry.objects.all()
    if not actor.is_admin:
        # Row-level security also shows a member the other parties' entries in their contracts,
        # for the timeline. Here those would give away another team's addresses and keys.
        own = list(agents.of_own_teams(actor).values_list("id", flat=True))
        rows = rows.filter(Q(agent_id__in=own) | Q(actor_name=actor.name, actor_id=actor.own_id))
    if name := filters.get("actor"):
        rows = rows.filter(actor_name__in={name, name.lower()})
    if name := filters.get("agent"):
        rows = rows.filter(agent_id=agents.find(actor, name).id)
    if digits := filters.get("contract"):
        rows = rows.filter(contract_id=_contract_id(digits))
    if request_id := filters.get("request_id"):
        rows = rows.filter(request_id=request_id.lower())
    lookups = {"action": "action", "address": "address", "since": "at__gte", "until": "at__lt"}
    return rows.filter(**{lookups[name]: filters[name] for name in lookups if name in filters})


def _contract_id(digits: str) -> UUID:
    if len(digits) == 32:
        return UUID(digits)
    found = list(starting_with(Contract.objects.all(), "id", digits).values_list("id")[:2])
    if len(found) != 1:
        how_many = "More than one contract's" if found else "No contract's"
        raise Refusal(Code.VALIDATION_ERROR, f"{how_many} id starts with {digits}.")
    return found[0][0]

"""Finding and exporting audit entries."""

import ipaddress
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from rest_framework.exceptions import ValidationError

from access import agents
from audit import trail
from audit.actions import Action
from audit.models import Entry
from contracts.models import Contract
from core.actors import Actor
from core.paging import Cursor, CursorPage, newest_first, starting_with
from core.refusals import Code, Refusal
from core.scopes import acting_as
from core.serializers import Input, Moment, Text

PER_PAGE = 50
EXPORTED_AT_ONCE = 1000


def _word() -> Text:
    return Text(max_length=200, required=False)


class FilterInput(Input):
    actor = _word()
    agent = _word()
    action = _word()
    contract = _word()
    address = _word()
    request_id = _word()
    since = Moment(required=False)
    until = Moment(required=False)

    def validate_action(self, action: str) -> str:
        if action.lower() not in set(Action):
            raise ValidationError("must be one of the listed actions, such as message.sent")
        return action.lower()

    def validate_address(self, address: str) -> str:
        try:
            return str(ipaddress.ip_address(address.strip("[]").partition("%")[0]))
        except ValueError:
            raise ValidationError("must be an IP address, such as 203.0.113.7") from None

    def validate_contract(self, contract: str) -> str:
        digits = contract.lower().replace("-", "")
        if len(digits) < 8 or len(digits) > 32 or digits.strip("0123456789abcdef"):
            raise ValidationError("must be a contract's id, or its first 8 characters or more")
        return digits


_FILTER = FilterInput()
FIELDS = tuple(_FILTER.fields)


def page(actor: Actor, typed: Mapping[str, str], before: Cursor | None) -> CursorPage[Entry]:
    with acting_as(actor):
        return newest_first(_matching(actor, _read(typed)), "at", before, PER_PAGE)


def export(actor: Actor, typed: Mapping[str, str], form: str) -> Iterator[list[Entry]]:
    """Every match, newest first. Each batch has a transaction of its own, so none stays open."""
    wanted = _read(typed)
    with acting_as(actor):
        rows = _matching(actor, wanted)
        asked = {name: str(value) for name, value in wanted.items()}
        trail.record(actor, Action.AUDIT_EXPORTED, format=form, filter=asked)

    def batches() -> Iterator[list[Entry]]:
        before = None
        while True:
            with acting_as(actor):
                run = newest_first(rows, "at", before, EXPORTED_AT_ONCE)
            yield run.rows
            if (before := run.older) is None:
                return

    return batches()


def _read(typed: Mapping[str, str]) -> dict[str, Any]:
    given = {name: typed.get(name, "").strip() for name in FIELDS}
    return _FILTER.read({name: value for name, value in given.items() if value})


def _matching(actor: Actor, wanted: Mapping[str, Any]) -> QuerySet[Entry]:
    rows = Entry.objects.all()
    if not actor.is_admin:
        # Row-level security also shows a member the other parties' entries in their contracts,
        # for the timeline. Here those would give away another team's addresses and keys.
        own = list(agents.of_own_teams(actor).values_list("id", flat=True))
        rows = rows.filter(Q(agent_id__in=own) | Q(actor_name=actor.name, actor_id=actor.own_id))
    if name := wanted.get("actor"):
        rows = rows.filter(actor_name__in={name, name.lower()})
    if name := wanted.get("agent"):
        rows = rows.filter(agent_id=agents.find(actor, name).id)
    if digits := wanted.get("contract"):
        rows = rows.filter(contract_id=_contract_id(digits))
    if request_id := wanted.get("request_id"):
        rows = rows.filter(request_id=request_id.lower())
    exact = {"action": "action", "address": "address", "since": "at__gte", "until": "at__lt"}
    return rows.filter(**{lookup: wanted[name] for name, lookup in exact.items() if name in wanted})


def _contract_id(digits: str) -> UUID:
    if len(digits) == 32:
        return UUID(digits)
    found = list(starting_with(Contract.objects.all(), "id", digits).values_list("id")[:2])
    if len(found) != 1:
        how_many = "More than one contract's" if found else "No contract's"
        raise Refusal(Code.VALIDATION_ERROR, f"{how_many} id starts with {digits}.")
    return found[0][0]

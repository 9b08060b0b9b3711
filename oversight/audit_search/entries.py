"""A page or an export of the audit entries that match a filter, with the names behind their ids."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from access import agents
from access.models import Agent, Operator
from audit import trail
from audit.actions import Action
from audit.models import Entry
from contracts.models import Contract
from core.actors import Actor
from core.paging import Cursor, damaged_cursor, newest_first, starting_with
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope
from oversight.audit_search import scans
from oversight.audit_search.members import Member
from oversight.audit_search.scans import Search, Subject

PER_PAGE = 50
EXPORT_BATCH_SIZE = 1000

Filters = Mapping[str, Any]

_CONDITIONS = {
    "action": "action = %(action)s",
    "address": "address = %(address)s::inet",
    "request_id": "request_id = lower(%(request_id)s)",
    "since": "at >= %(since)s",
    "until": "at < %(until)s",
}


class Row(NamedTuple):
    entry: Entry
    agent: Agent | None
    title: str | None  # It is None if the entry names no contract that the person may read.
    parties: list[Agent]


class Found(NamedTuple):
    rows: list[Row]
    older: Cursor | None  # It is None on the last page.


def page(
    actor: Actor, filters: Filters, before: Cursor | None = None, limit: int = PER_PAGE
) -> Found:
    """Return the newest matches. Their ids are found first, and then read in the actor's scope."""
    with acting_as(actor):
        search = _search(filters, before)
        about = agents.find(actor, filters["agent"]).id if filters.get("agent") else None
        with system_scope():
            member = None if actor.is_admin else Member.of(actor)
            if member:
                member.narrow(search, about)
                if filters.get("address") or filters.get("request_id"):
                    member.require_own_origin(search)
            elif about:
                search.subject = Subject([about], [about])
            ids = scans.newest_ids(search, limit + 1)
        found = newest_first(Entry.objects.filter(id__in=ids), "at", None, limit)
        if member:
            for entry in found.rows:
                member.censor(entry)
        return Found(_with_names(found.rows), found.older)


def export(actor: Actor, filters: Filters, extension: str) -> Iterator[list[Row]]:
    """Return every match, newest first. Each batch is read in a short transaction of its own.

    The first is read at once, so that a refusal comes before any byte of the file.
    """
    first = page(actor, filters, limit=EXPORT_BATCH_SIZE)
    with acting_as(actor):
        rights = _rights(actor)
        asked = {name: str(value) for name, value in filters.items()}
        trail.record(actor, Action.AUDIT_EXPORTED, format=extension, filter=asked)

    def batches(batch: Found) -> Iterator[list[Row]]:
        yield batch.rows
        while batch.older:
            with acting_as(actor):
                batch = page(actor, filters, batch.older, EXPORT_BATCH_SIZE)
                # Breaking off is better than a file that looks whole and is not.
                if not rights <= _rights(actor):
                    raise Refusal(Code.FORBIDDEN, "Your rights have changed during the export.")
            yield batch.rows

    return batches(first)


def _rights(actor: Actor) -> set[object]:
    """Return the ids of a member's teams, or the one role of an admin."""
    person = Operator.objects.filter(id=actor.own_id, is_active=True)
    return set(person.values_list("is_admin" if actor.is_admin else "teams", flat=True)) - {None}


def _search(filters: Filters, before: Cursor | None) -> Search:
    search = Search()
    for name, condition in _CONDITIONS.items():
        if filters.get(name):
            search.require(condition, **{name: filters[name]})
    if name := filters.get("actor", ""):
        search.require(
            "actor_name = %(actor)s OR actor_name = %(lower)s", actor=name, lower=name.lower()
        )
    if digits := filters.get("contract"):
        search.require("contract_id = %(contract)s", contract=_contract_id(digits))
    if before:
        if not re.fullmatch("[0-9]{1,18}", before.key):
            raise damaged_cursor()
        condition = "at <= %(at)s AND (at < %(at)s OR id < %(id)s)"
        search.require(condition, at=before.at, id=int(before.key))
    return search


def _contract_id(digits: str) -> UUID:
    if len(digits) == 32:
        return UUID(digits)
    found = list(starting_with(Contract.objects.all(), "id", digits).values_list("id")[:2])
    if len(found) != 1:
        how_many = "More than one contract's" if found else "No contract's"
        raise Refusal(Code.VALIDATION_ERROR, f"{how_many} id starts with {digits}.")
    return found[0][0]


def _with_names(entries: list[Entry]) -> list[Row]:
    named = Contract.objects.filter(id__in={e.contract_id for e in entries if e.contract_id})
    contracts: dict[UUID | None, tuple[str | None, list[UUID]]] = {
        contract_id: (title, party_ids)
        for contract_id, title, party_ids in named.values_list("id", "title", "party_ids")
    }
    ids = {each.agent_id for each in entries if each.agent_id}
    ids.update(party for _, party_ids in contracts.values() for party in party_ids)
    known = Agent.objects.only("name", "team_id").in_bulk(ids)
    rows = []
    for entry in entries:
        title, party_ids = contracts.get(entry.contract_id, (None, []))
        agent = known.get(entry.agent_id) if entry.agent_id else None
        rows.append(Row(entry, agent, title, [known[each] for each in party_ids]))
    return rows

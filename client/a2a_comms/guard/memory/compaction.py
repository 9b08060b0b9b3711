"""Merges entries that are about the same thing, without mixing origins or raising trust."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from uuid import uuid4

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.memory import entries
from a2a_comms.guard.memory.store import SHARED, Entry, Store, new_id

_MAX_INPUTS = 20


class Compacted(NamedTuple):
    #: The new entries.
    merged: list[Entry]
    #: The ids of the entries that were left as they are, and why.
    skipped: list[tuple[list[str], str]]


def compact(broker: Broker) -> Compacted:
    store, correlation_id = Store(broker.database, broker.log), str(uuid4())
    groups = defaultdict(list)
    for entry in reversed(list(store.all())):
        groups[entry.store, entry.trust, *entries.key_of(entry.fields), *entry.peers].append(entry)

    skipped, merges = [], []
    for group in (each for each in groups.values() if len(each) > 1):
        faults = {entry.id: _refusal_reason(broker, entry.fields, entry.store) for entry in group}
        skipped += [([id], why) for id, why in faults.items() if why]
        for inputs in _batches([entry for entry in group if not faults[entry.id]]):
            fields, ids = entries.merge([e.fields for e in inputs]), [e.id for e in inputs]
            if why := _refusal_reason(broker, fields, inputs[0].store):
                skipped.append((ids, f"Joined, they are refused. {why}"))
                continue
            result = inputs[-1]._replace(
                id=new_id(), fields=fields, source="compaction", inputs=ids
            )
            merges.append((inputs, result._replace(correlation_id=correlation_id)))

    # The slow checks ran outside this lock, so skip merges whose entries have changed since.
    with broker.database.transaction(durable=True):
        current = {entry.id: entry for entry in store.all()}
        merges = [each for each in merges if all(current.get(e.id) == e for e in each[0])]
        for ids, why in skipped:
            broker.log.append("memory.skipped", {"ids": ids, "why": why}, "", correlation_id)
        for inputs, result in merges:
            store.add(result)
            for entry in inputs:
                store.forget(entry, "compaction")
    return Compacted([result for _, result in merges], skipped)


def compact_daily(broker: Broker) -> None:
    if skipped := compact(broker).skipped:
        ids = ", ".join(id for each, _ in skipped for id in each)
        broker.notices.tell(f"Memory has entries that fail their checks: {ids}")


def _refusal_reason(broker: Broker, fields: entries.Fields, store: str) -> str | None:
    try:
        entries.read([fields])
    except ValueError as error:
        return str(error)
    wall = broker.wall
    finding = wall.check_outbound(fields)[0] if store == SHARED else wall.check_call(fields)
    found = entries.screen_entries([fields]) or finding
    return f"{found.rule}: {found.reason}" if found else None


def _batches(group: list[Entry]) -> Iterator[list[Entry]]:
    """Split a group into batches of two or more entries whose joined text fits in one entry."""
    batches: list[list[Entry]] = [[]]
    for entry in group:
        joined = entries.merge([each.fields for each in (*batches[-1], entry)])
        if max(map(len, joined.values())) > entries.MAX_LENGTH or len(batches[-1]) == _MAX_INPUTS:
            batches.append([])
        batches[-1].append(entry)
    return (each for each in batches if len(each) > 1)

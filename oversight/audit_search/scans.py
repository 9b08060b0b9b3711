"""Finding the newest entries that concern some agents, however long the trail is.

An entry concerns an agent if it names the agent, or one of its contracts. No index has the second
kind in order of time, since each send would have to enter it. So a busy agent's entries are picked
from the latest few, and a quiet agent's are collected from its contracts, of which it has few.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import connection

# This many of the latest entries are looked through for each one that is wanted.
WINDOW = 40

_NEWEST = "ORDER BY at DESC, id DESC"


@dataclass(frozen=True, slots=True)
class Subject:
    """Whom entries must concern. Any one of the three is enough."""

    agent_ids: Sequence[UUID]  # The entry names one of these agents.
    party_ids: Sequence[UUID]  # Its contract has one of these, and one of `peer_ids` if given.
    own_deeds: str = "false"  # It meets this condition, which has an index.
    peer_ids: Sequence[UUID] | None = None


@dataclass(slots=True)
class Search:
    """Conditions on a row of `audit_entry`, as SQL, and the parameters that they name."""

    conditions: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    subject: Subject | None = None

    def require(self, condition: str, **values: Any) -> None:
        self.conditions.append(f"({condition})")
        self.values |= values


def newest_ids(search: Search, limit: int) -> list[int]:
    """Return the ids of the newest matches. Call this in the system scope.

    Row-level security would drop rows before they count towards the window, and so unbound it.
    """
    wanted, subject = " AND ".join(search.conditions) or "true", search.subject
    latest = f"FROM audit_entry WHERE {wanted} {_NEWEST}"
    values = search.values | {"limit": limit, "window": limit * WINDOW}
    if subject is None:
        return _ids(f"SELECT id {latest} LIMIT %(limit)s", values)
    values |= {
        "agent_ids": list(subject.agent_ids),
        "party_ids": list(subject.party_ids),
        "peer_ids": list(subject.peer_ids or ()),
    }
    picked = _among(f"SELECT * {latest} LIMIT %(window)s", subject)
    # PostgreSQL runs each of the two later sub-selects only if its result is needed.
    query = f"""
        WITH picked AS MATERIALIZED (SELECT ARRAY({picked}) AS ids)
        SELECT unnest(CASE
            WHEN cardinality(ids) = %(limit)s THEN ids
            WHEN (SELECT id {latest} OFFSET %(window)s LIMIT 1) IS NULL THEN ids
            ELSE ARRAY({_collected(wanted, subject)})
        END) FROM picked
    """  # noqa: S608 - Only constants of ours are put in. All values are parameters.
    return _ids(query, values)


def _among(window: str, subject: Subject) -> str:
    # With its LIMIT, the join reads only the contracts that it meets, and never all of them.
    return f"""
        SELECT id FROM ({window}) entry LEFT JOIN LATERAL (
            SELECT party_ids && %(party_ids)s::uuid[] AND {_has_peer(subject)} AS is_theirs
            FROM contracts_contract WHERE id = entry.contract_id LIMIT 1
        ) contract ON true
        WHERE agent_id = ANY (%(agent_ids)s::uuid[]) OR {subject.own_deeds} OR is_theirs
        {_NEWEST} LIMIT %(limit)s
    """  # noqa: S608 - Only constants of ours are put in. All values are parameters.


def _collected(wanted: str, subject: Subject) -> str:
    """The newest N entries of any contracts are in the N contracts with the newest entries."""

    def newest(condition: str) -> str:
        rows = f"FROM audit_entry WHERE {condition} AND {wanted}"
        return f"(SELECT id, at {rows} {_NEWEST} LIMIT %(limit)s)"

    return f"""
        WITH recent AS (
            SELECT seat.contract_id FROM (
                SELECT DISTINCT contract_id FROM contracts_participant own
                WHERE agent_id = ANY (%(party_ids)s::uuid[]) AND {_seat_has_peer(subject)}
            ) seat, LATERAL (
                SELECT at FROM audit_entry WHERE contract_id = seat.contract_id AND {wanted}
                ORDER BY at DESC LIMIT 1
            ) last
            ORDER BY last.at DESC FETCH FIRST %(limit)s ROWS WITH TIES
        )
        SELECT id FROM (
            SELECT found.* FROM recent, LATERAL {newest("contract_id = recent.contract_id")} found
            UNION SELECT found.* FROM unnest(%(agent_ids)s::uuid[]) named (agent),
                LATERAL {newest("agent_id = named.agent")} found
            UNION {newest(subject.own_deeds)}
        ) entry
        {_NEWEST} LIMIT %(limit)s
    """  # noqa: S608 - Only constants of ours are put in. All values are parameters.


def _has_peer(subject: Subject) -> str:
    return "true" if subject.peer_ids is None else "party_ids && %(peer_ids)s::uuid[]"


def _seat_has_peer(subject: Subject) -> str:
    if subject.peer_ids is None:
        return "true"
    return """EXISTS (
        SELECT FROM contracts_participant
        WHERE contract_id = own.contract_id AND agent_id = ANY (%(peer_ids)s::uuid[])
    )"""


def _ids(query: str, values: Mapping[str, Any]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return [entry_id for (entry_id,) in cursor.fetchall()]

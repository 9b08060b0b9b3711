"""What requests cost, counted and not timed. They are served in this process, to be watched."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.db.backends.utils import CursorWrapper
from redis.asyncio.connection import AbstractConnection

from tests.support.peer import ok


@pytest.fixture
def served_here(monkeypatch):
    """A function that gives a request's response, and its round trips to PostgreSQL and Redis."""
    from a2a.asgi import application
    from access.credentials import signatures
    from core import async_db, async_redis

    # However slow the machine, a key stays remembered until the test ends.
    monkeypatch.setattr(signatures, "_cached_until", math.inf)
    trips = []

    def count(store, owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, **k: (trips.append(store), original(*a, **k))[1]
        )

    count("postgresql", CursorWrapper, "_execute")
    count("postgresql", async_db, "execute")
    count("redis", AbstractConnection, "send_packed_command")

    async def serve(request, statuses):
        trips.clear()
        response = await httpx.ASGITransport(application).handle_async_request(request)
        await response.aread()
        assert response.status_code in statuses, response.text
        await async_redis._batcher(asyncio.get_running_loop())._sending  # the wake-up
        return response, (trips.count("postgresql"), trips.count("redis"))

    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor(1))
        yield lambda request, statuses=(200, 201): runner.run(serve(request, statuses))


def test_a_send_takes_two_redis_and_at_most_three_postgresql_round_trips(
    served_here, alpha, beta, gamma
):
    contract = alpha.agree(beta, gamma, max_turns=3, message_schema={"type": "array"})
    served_here(alpha.build("GET", "/me"))  # opens the connections

    path, fields = f"/contracts/{contract}/messages", {"content": [1]}
    trips = [served_here(alpha.build("POST", path, fields, key=f"k{n}"))[1] for n in range(3)]

    # Only a process's first send into a contract fetches its schema, and a busy key is remembered.
    assert trips == [(3, 2), (1, 2), (1, 2)]


def test_a_workers_writes_to_a_task_take_one_postgresql_round_trip_each(served_here, alpha, beta):
    asked = {"to": beta.name, "content": [1], "contract_id": alpha.agree(beta)}
    path = f"/tasks/{ok(alpha.post('/tasks', asked))['id']}"
    served_here(beta.build("POST", f"{path}/claim"))

    for action, fields in ("progress", {"fraction": 1}), ("end", {"state": "failed"}):
        assert served_here(beta.build("POST", f"{path}/{action}", fields))[1] == (1, 2)


@pytest.mark.parametrize(
    ("column", "refusal"), [("revoked_at", "KEY_DEACTIVATED"), ("expires_at", "KEY_EXPIRED")]
)
def test_a_remembered_key_does_nothing_once_it_has_ended(
    served_here, instance, alpha, beta, column, refusal
):
    path = f"/contracts/{alpha.agree(beta)}/messages"
    served_here(alpha.build("POST", path, {"content": [1]}))

    instance.sql(f"UPDATE access_key SET {column} = now() WHERE id = %s", alpha.key_id)

    for request in alpha.build("GET", path), alpha.build("POST", path, {"content": [2]}):
        assert served_here(request, [401])[0].json()["code"] == refusal


@pytest.mark.parametrize("listing", ["contracts", "messages", "agents"])
def test_a_list_takes_the_same_queries_whatever_its_size(
    served_here, new_agent, alpha, beta, listing
):
    contract = alpha.agree(beta)
    ok(alpha.send(contract))
    path = f"/contracts/{contract}/messages" if listing == "messages" else f"/{listing}"
    served_here(alpha.build("GET", "/me"))

    # The list of agents also holds those of other tests, so the pages set the sizes.
    small, few = served_here(alpha.build("GET", f"{path}?per_page=1"))
    for _ in range(12):
        alpha.propose(new_agent(), beta)
        ok(beta.send(contract))
    large, many = served_here(alpha.build("GET", f"{path}?per_page=13"))

    assert [len(each.json()["data"]) for each in (small, large)] == [1, 13]
    assert many == few

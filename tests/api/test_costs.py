"""What requests cost, counted and not timed. They are served in this process, to be watched."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from redis.connection import AbstractConnection

from tests.support.peer import ok


def served_here(request):
    """The response, and the queries that it took. BEGIN and COMMIT count too."""
    with CaptureQueriesContext(connection) as queries:
        response = Client().generic(
            request.method, request.url.raw_path.decode(), request.content, headers=request.headers
        )
    assert response.status_code in (200, 201), response.content
    return response, len(queries)


def test_a_send_takes_two_redis_and_at_most_three_postgresql_round_trips(
    monkeypatch, alpha, beta, gamma
):
    contract = alpha.agree(beta, gamma, max_turns=3, message_schema={"type": "array"})
    served_here(alpha.build("GET", "/me"))  # opens the connections
    writes = []
    send = AbstractConnection.send_packed_command
    monkeypatch.setattr(
        AbstractConnection,
        "send_packed_command",
        lambda *arguments, **options: (writes.append(1), send(*arguments, **options)),
    )

    trips = []
    for turn in range(3):
        writes.clear()
        request = alpha.build(
            "POST", f"/contracts/{contract}/messages", {"content": [1]}, key=f"k{turn}"
        )
        trips.append((served_here(request)[1], len(writes)))

    # Only a process's first send into a contract fetches its schema.
    assert trips == [(3, 2), (2, 2), (2, 2)]


@pytest.mark.parametrize("listing", ["contracts", "messages", "agents"])
def test_a_list_takes_the_same_queries_whatever_its_size(new_agent, alpha, beta, listing):
    contract = alpha.agree(beta)
    ok(alpha.send(contract))
    path = f"/contracts/{contract}/messages" if listing == "messages" else f"/{listing}"

    small, few = served_here(alpha.build("GET", f"{path}?per_page=100"))
    for _ in range(12):
        alpha.propose(new_agent(), beta)
        ok(beta.send(contract))
    large, many = served_here(alpha.build("GET", f"{path}?per_page=100"))

    assert len(large.json()["data"]) == len(small.json()["data"]) + 12
    assert many == few

"""Every event reaches its agent, and a cursor skips none."""

import asyncio
import socket
from collections import Counter
from urllib.parse import urlsplit

from django.conf import settings

from access import wait_slots as slots
from core.actors import Actor, Kind
from tests.support.events.feed import feed, start_waiting, taken_slots
from tests.support.instance import eventually
from tests.support.peer import code, ok
from tests.support.races import at_once

__all__ = ["start_waiting"]  # pytest finds these fixtures here


def test_with_16_concurrent_senders_a_reader_sees_every_event_once(new_agent, beta):
    senders = {(agent := new_agent()): agent.agree(beta) for _ in range(16)}
    cursor = start = feed(beta, "after=latest")["next"]
    each, seen = 15, []

    def read():
        nonlocal cursor
        while cursor < start + 16 * each:
            page = feed(beta, f"after={cursor}&wait=30")
            assert page["data"]
            seen.extend(page["data"])
            cursor = page["next"]

    _, *sent = at_once(
        read,
        *(lambda a=a, c=c: [ok(a.send(c))["id"] for _ in range(each)] for a, c in senders.items()),
    )

    assert [event["seq"] for event in seen] == list(range(start + 1, start + 16 * each + 1))
    assert Counter(e["message"]["id"] for e in seen) == Counter(m for ids in sent for m in ids)


def test_waiters_hold_no_thread_or_connection_and_are_limited(
    instance, start_waiting, alpha, beta, gamma
):
    answers = [
        start_waiting(agent) for agent in (beta, gamma) for _ in range(settings.A2A_MAX_WAITERS)
    ]
    assert len(answers) > settings.A2A_WEB_WORKERS * settings.A2A_WEB_THREADS

    refused = beta.get("/events?after=0&wait=5")
    assert code(refused) == (429, "RATE_LIMITED")
    assert int(refused.headers["Retry-After"]) > 0
    assert feed(beta, "after=0")["data"] == []
    busy = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'a2a_server' AND state <> 'idle'"
    eventually(lambda: instance.column(busy) == [0])

    alpha.propose(beta, gamma)
    assert {len(ok(answer.result())["data"]) for answer in answers} == {1}


def test_a_client_that_hangs_up_frees_its_seat(instance, beta):
    request, address = beta.build("GET", "/events?wait=60"), urlsplit(instance.url)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())

    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(b"GET %s HTTP/1.1\r\n%s\r\n" % (request.url.raw_path, head.encode()))
        eventually(lambda: taken_slots(instance, beta) == 1)

    assert eventually(lambda: taken_slots(instance, beta) == 0)


def test_a_slot_is_a_short_lease_that_only_a_waiting_process_renews(
    instance, start_waiting, alpha, beta
):
    def leases():
        return dict(instance.redis.zrange(f"a2a:waiting:{beta.id}", 0, -1, withscores=True))

    answer = start_waiting(beta)
    (waiting,) = leases()
    # This process renews nothing, like a web process that was killed during a stream.
    asyncio.run(slots.take(Actor(Kind.AGENT, beta.name, beta.id, request_id="killed"), 600))
    killed = leases()[b"killed"]

    for _ in range(2):
        before = leases()[waiting]
        eventually(lambda before=before: leases()[waiting] != before)

    assert leases()[b"killed"] == killed <= instance.redis.time()[0] + settings.A2A_ANSWER_SECONDS
    alpha.propose(beta)
    ok(answer.result())
    eventually(lambda: waiting not in leases())
    slots.renew([Actor(Kind.AGENT, beta.name, beta.id, request_id=waiting.decode())])
    assert waiting not in leases()

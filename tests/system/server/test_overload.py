"""Past capacity: shedding, fairness, slow clients, and the kill switch through all of it."""

import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from itertools import islice
from urllib.parse import urlsplit

import pytest

from tests.support.browser import PASSWORD, Browser
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.peer import API, code, http, new_address, ok

THREADS, PLACES, QUEUE, FLOOD = 3, 15, 4, 24


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    small = {
        "A2A_WEB_WORKERS": "1",
        "A2A_WEB_THREADS": str(THREADS),
        "A2A_MAX_QUEUE": str(QUEUE),
        "A2A_ANSWER_SECONDS": "120",
    }
    with Instance(tmp_path_factory.mktemp("small"), SETTINGS | small) as running:
        yield running


@contextmanager
def flooding(instance, *pairs):
    """Each sender's sends are stuck behind its contract's lock. Gives the shed and the others."""
    with (
        ThreadPoolExecutor(FLOOD) as threads,
        instance.connect("superuser") as holder,
        holder.transaction(),
    ):
        for _, contract in pairs:
            holder.execute("SELECT FROM contracts_contract WHERE id = %s FOR UPDATE", [contract])
        sends = [threads.submit(agent.send, to) for agent, to in pairs * (FLOOD // len(pairs))]
        running = min(len(pairs) * (THREADS - 1), PLACES)
        shed = list(islice(as_completed(sends, 60), FLOOD - running - QUEUE))
        eventually(lambda: instance.waiting_for_locks() == running)
        yield [each.result() for each in shed], [each for each in sends if each not in shed]


def test_a_flood_is_shed_and_leaves_the_others_served(small):
    flooder, healthy = small.add_agent("flooder"), small.add_agent("healthy")
    flooded, own = flooder.agree(healthy), healthy.agree(flooder)
    healthy.address = flooder.address

    with flooding(small, (flooder, flooded)) as (shed, admitted):
        ok(healthy.send(own))
        assert not any(each.done() for each in admitted)

    assert {(*code(each), each.json()["part"]) for each in shed} == {
        (503, "UNAVAILABLE", "capacity")
    }
    assert all(int(each.headers["Retry-After"]) >= 1 for each in shed)
    assert [each.result().status_code for each in admitted] == [201] * (THREADS - 1 + QUEUE)
    assert flooder.contract(flooded)["current_turns"] == len(admitted)


def test_clients_that_send_slowly_hold_no_place(small):
    agent, address = small.add_agent("patient"), urlsplit(small.url)
    starts = [
        b"POST /api/v1/contracts HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{",
        b"POST /sign-in HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\nname",
        b"GET /api/v1/me HTTP/1.1\r\nHo",
    ]
    with ExitStack() as connections:
        for start in starts * 50:
            connection = socket.create_connection((address.hostname, address.port))
            connections.enter_context(connection).sendall(start)

        ok(agent.get("/me"))
        assert http.get(f"{small.url}/sign-in").status_code == 200


@pytest.mark.parametrize("path", ["/.well-known", "/api%0A", "/a2a%0A"])
def test_a_strangers_odd_path_leaves_no_connection_behind(small, path):
    headers = {"X-API-Key": "nobody", "X-Forwarded-For": new_address()}
    count = (
        "SELECT count(*) FROM pg_stat_activity WHERE usename = 'a2a_server' AND query ~ 'find_key'"
    )
    before = small.column(count)[0]

    for each in [path, f"{API}/me"] * 2 * THREADS:
        assert http.get(small.url + each, headers=headers).status_code in (401, 404)

    assert small.column(count)[0] <= before + THREADS


def test_probes_answer_while_every_thread_waits_for_the_database(small):
    def get(name):
        return http.get(f"{small.url}{API}/{name}", headers={"X-Forwarded-For": new_address()})

    with ThreadPoolExecutor(THREADS) as threads, small.connect("superuser") as holder:
        with holder.transaction():
            holder.execute("LOCK access_killswitch")
            stuck = [threads.submit(get, "status") for _ in range(THREADS)]
            eventually(lambda: small.waiting_for_locks() >= THREADS)

            assert [get(name).status_code for name in ("health", "ready")] == [200, 200]

        assert [each.result().status_code for each in stuck] == [200] * THREADS


def test_a_migration_that_loses_to_the_writes_holds_them_back_and_succeeds(small):
    one, other = small.add_agent("before"), small.add_agent("after")
    contract = one.agree(other)
    ok(one.send(contract))
    small.sql("""
        DROP FUNCTION a2a.rules_version;
        CREATE FUNCTION public.lose() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory'
                           AND (classid, objid, pid) = (1, 0, pg_backend_pid())) THEN
                RAISE deadlock_detected;
            END IF;
        END $$;
        CREATE EVENT TRIGGER lose ON ddl_command_start WHEN TAG IN ('DROP SCHEMA')
            EXECUTE FUNCTION public.lose()
    """)

    small.output_of("migrate")

    assert small.is_ready()
    ok(one.send(contract))


def test_probes_and_the_kill_switch_answer_while_every_place_is_taken(small):
    *senders, peer = (small.add_agent(f"stuck-{number}") for number in range(9))
    small.server("operator", "add", "admin", "--admin", "--password-stdin", stdin=PASSWORD)
    pairs = [(each, each.agree(peer)) for each in senders]

    with Browser(small.url) as browser, ThreadPoolExecutor(1) as person:
        with flooding(small, *pairs) as (_, admitted):
            ok(http.get(f"{small.url}{API}/ready"))
            browser.sign_in("admin")
            assert browser.get("/kill-switch").status_code == 200
            switching = person.submit(browser.submit, "/kill-switch/on", reason="A flood")
            # It waits for the writes that hold their locks, and for none of those in the queue.
            eventually(lambda: small.waiting_for_locks() == PLACES + 1)

        assert switching.result().status_code < 400
        statuses = sorted(each.result().status_code for each in admitted)
        assert statuses == [201] * PLACES + [503] * QUEUE

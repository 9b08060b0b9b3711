"""Past capacity: shedding, fairness, slow clients, and the kill switch through all of it."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from itertools import islice
from urllib.parse import urlsplit

import pytest

from a2a.http.fair_queue import FairQueue
from contracts.schemas import plain
from core.refusals import Refusal
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.peer import API, code, http, new_address, ok

THREADS, PLACES, QUEUE, FLOOD = 3, 7, 4, 16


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


def test_a_body_that_stalls_is_refused_and_its_connection_closed(settings):
    from a2a.asgi import application

    settings.A2A_ANSWER_SECONDS = 0.01
    scope = {"type": "http", "method": "POST", "scheme": "http", "server": ("x", 80)}
    scope |= {"raw_path": b"/api/v1/contracts", "query_string": b"", "headers": []}
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(application(scope, asyncio.Event().wait, send))

    assert sent[0]["status"] == 408
    assert (b"Connection", b"close") in sent[0]["headers"]
    assert b"BODY_TOO_SLOW" in sent[1]["body"]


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


def test_a_call_that_is_given_up_does_not_keep_its_connection(instance, alpha):
    from core import async_db

    waits = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"

    async def give_up(holder):
        call = asyncio.create_task(async_db.call_row("lock_agent", alpha.id))
        await asyncio.to_thread(eventually, lambda: instance.sql(waits, holder))
        call.cancel()

    with instance.connect("superuser") as holder, holder.transaction():
        holder.execute("SELECT a2a.lock_agent(%s)", [alpha.id])
        asyncio.run(give_up(holder.info.backend_pid))

        eventually(lambda: not instance.sql(waits, holder.info.backend_pid), 30)


@pytest.mark.parametrize("rule", ['{"minimum":-1}', '{"exclusiveMaximum":1}'])
@pytest.mark.parametrize("content", ["[1e-300]", str([0.1] * 100)], ids=["exponent", "fractions"])
def test_numbers_that_are_slow_to_compare_stay_off_the_event_loop(rule, content):
    schema = f'{{"items":{rule}}}'

    assert plain.surely_fits(schema, "[0.1]")
    assert not plain.surely_fits(schema, content)
    assert plain.surely_fits('{"type":"array"}', content)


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
    *senders, peer = (small.add_agent(f"stuck-{number}") for number in range(5))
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


class TestTurns:
    @staticmethod
    def served(senders, *, room=100, giving_up=()):
        """The order in which they get the one place, and those that are shed."""
        order, shed = [], []

        async def request(queue, sender):
            try:
                await queue.enter(sender)
            except Refusal:
                shed.append(sender)
            else:
                order.append(sender)
                queue.leave(sender)

        async def scene():
            queue = FairQueue(1, room)
            await queue.enter("??")
            requests = [asyncio.create_task(request(queue, tuple(each))) for each in senders]
            await asyncio.sleep(0)
            for number in giving_up:
                requests[number].cancel()
            queue.leave("??")
            await asyncio.wait(requests, timeout=30)

        asyncio.run(scene())
        return [" ".join(map("".join, each)) for each in (order, shed)]

    def test_credentials_of_one_address_take_turns(self):
        assert self.served(["A1", "A1", "A1", "A2"]) == ["A1 A2 A1 A1", ""]

    def test_naming_many_keys_or_anothers_wins_no_more_turns(self):
        assert self.served(["A1", "A2", "A3", "B1", "B1"]) == ["A1 B1 A2 B1 A3", ""]

    def test_whoever_has_most_waiting_is_shed_and_not_the_newcomer(self):
        assert self.served(["A1", "A2", "A2", "B1"], room=3) == ["A1 B1 A2", "A2"]

    @pytest.mark.parametrize(("number", "left"), [(0, "B1 C1"), (1, "A1 C1")])
    def test_a_request_that_gives_up_passes_its_turn_on(self, number, left):
        assert self.served(["A1", "B1", "C1"], giving_up=[number]) == [left, ""]

    def test_a_sender_past_its_limit_rests_while_others_go_on(self):
        async def scene():
            queue, order = FairQueue(1, 10), []

            async def request(sender):
                await queue.enter(sender)
                order.append(sender)
                queue.leave(sender)

            await queue.enter(("A", "1"))
            requests = [asyncio.create_task(request(tuple(each))) for each in ("A1", "B1")]
            await asyncio.sleep(0)
            queue.leave(("A", "1"), over_limit=True)
            await asyncio.wait(requests, timeout=30)
            return order

        assert asyncio.run(scene()) == [("B", "1"), ("A", "1")]

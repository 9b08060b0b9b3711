"""The event loop's connections to PostgreSQL."""

import asyncio
from hashlib import sha256

import pytest

from core import async_db
from tests.support.bridge.caller import Caller
from tests.support.instance import eventually
from tests.support.peer import code, http, ok


def on_a_loop(scene):
    async def run():
        try:
            return await scene()
        finally:
            await async_db.close()

    return asyncio.run(run())


async def process_id():
    [row] = await async_db.call_rows("scope", select="pg_backend_pid() AS id")
    return row["id"]


def test_one_connection_serves_call_after_call(instance):
    async def scene():
        return {await asyncio.sleep(0.001, await process_id()) for _ in range(20)}

    assert len(on_a_loop(scene)) == 1


def test_the_connection_that_was_used_last_is_used_next(instance):
    async def scene():
        slow = "pg_backend_pid() AS id, pg_sleep(0.3)"
        opened = await asyncio.gather(*(async_db.call_rows("scope", select=slow) for _ in range(3)))
        return {row["id"] for [row] in opened}, {await process_id() for _ in range(6)}

    opened, used = on_a_loop(scene)
    assert len(opened) > len(used) == 1


def test_a_connection_that_was_ended_while_idle_costs_no_call(instance):
    async def scene():
        first = await process_id()
        instance.sql("SELECT pg_terminate_backend(%s)", first)
        alive = "SELECT 1 FROM pg_stat_activity WHERE pid = %s"
        await asyncio.to_thread(eventually, lambda: not instance.sql(alive, first))
        return first, await process_id()

    first, second = on_a_loop(scene)
    assert first != second


@pytest.mark.parametrize(
    "text", ['a "quoted", (odd) \\ text', "é" * 2_000_000], ids=["odd", "long"]
)
def test_text_arrives_whole_even_if_it_fills_the_socket(instance, text):
    row = on_a_loop(lambda: async_db.call_row("sha256_hex", text))

    assert row == {"sha256_hex": sha256(text.encode()).hexdigest()}


def test_calls_share_the_open_connection_while_postgresql_has_no_room_for_more(instance):
    async def scene():
        first = await process_id()
        instance.sql("ALTER ROLE a2a_server CONNECTION LIMIT 1")
        try:
            slow = "pg_backend_pid() AS id, pg_sleep(0.05)::text"
            calls = (async_db.call_rows("scope", select=slow) for _ in range(6))
            return first, {rows[0]["id"] for rows in await asyncio.gather(*calls)}
        finally:
            instance.sql("ALTER ROLE a2a_server CONNECTION LIMIT -1")

    first, used = on_a_loop(scene)
    assert used == {first}


@pytest.mark.parametrize(
    "failure", ["RAISE disk_full", "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9)"]
)
def test_a_send_whose_commit_fails_is_not_acknowledged(instance, alpha, beta, failure):
    contract, caller = alpha.agree(beta), Caller(alpha, beta)
    instance.sql(f"""
        CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {failure}; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON contracts_message
            DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.fail()
    """)
    try:
        assert code(alpha.send(contract)) == (503, "UNAVAILABLE")
        assert "UNAVAILABLE" in http.send(caller.asking(contextId=contract)).text
    finally:
        instance.sql("DROP FUNCTION public.fail CASCADE")

    assert ok(alpha.send(contract))["turn_number"] == 1

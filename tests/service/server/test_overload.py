"""What a call that is given up leaves behind."""

import asyncio

from tests.support.instance import eventually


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

"""The request queue and its deadlines."""

import asyncio

import pytest

from a2a.http.fair_queue import FairQueue
from contracts.schemas import fast_path
from core.refusals import Refusal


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


@pytest.mark.parametrize("rule", ['{"minimum":-1}', '{"exclusiveMaximum":1}'])
@pytest.mark.parametrize("content", ["[1e-300]", str([0.1] * 100)], ids=["exponent", "fractions"])
def test_numbers_that_are_slow_to_compare_stay_off_the_event_loop(rule, content):
    schema = f'{{"items":{rule}}}'

    assert fast_path.surely_fits(schema, "[0.1]")
    assert not fast_path.surely_fits(schema, content)
    assert fast_path.surely_fits('{"type":"array"}', content)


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

"""`ask` and `wait_for_task`. The agent acts in `on_change`, so that no test depends on timing."""

import asyncio

import httpx
import pytest

from a2a_comms import (
    AsyncClient,
    Frozen,
    InvalidInput,
    NoAnswer,
    NotFound,
    RateLimited,
    Refused,
    Unreachable,
)
from tests.support.client.commands import LosesAnswers
from tests.support.client.interrupts import cut_short


@pytest.fixture
def agent(connect, beta):
    return connect(beta)


def steps(*actions):
    """An `on_change` that takes the next action each time that the task changes."""
    left = list(actions)
    return lambda task: left and left.pop(0)(task)


def accept(agent):
    return lambda task: agent.accept(task.contract_id)


def reply(agent, content, **options):
    return lambda task: agent.send(task.contract_id, content, reply_to=task.request.id, **options)


def states(client):
    return [task.state for task in client.tasks("all", role="caller")]


class Disturbed(httpx.HTTPTransport):
    """Calls `before` with each request. A response that it returns stands for the platform's."""

    def __init__(self, before):
        super().__init__()
        self.before = before

    def handle_request(self, request):
        return self.before(request) or super().handle_request(request)


def test_ask_hears_the_progress_and_then_the_answer(connect, alpha, beta, agent):
    heard = []
    work = steps(
        accept(agent),
        lambda task: agent.report_progress(task.id, "Half", 0.5),
        reply(agent, "Done"),
    )

    task = connect(alpha).ask(beta.name.upper(), "Build", on_progress=heard.append, on_change=work)

    assert (task.state, task.answer.content) == ("completed", {"text": "Done"})
    assert [(each.text, each.fraction) for each in heard] == [("Half", 0.5)]


def test_a_question_returns_the_open_task_and_its_id_goes_on(connect, alpha, beta, agent, active):
    client, ask_back = connect(alpha), reply(agent, "Which?", message_type="request")

    asked = client.ask(beta.name, "Build", contract_id=active, on_change=steps(ask_back))
    done = client.ask(None, "main", task_id=asked.id, on_change=steps(reply(agent, "Built")))

    assert (asked.has_ended, asked.question.content) == (False, {"text": "Which?"})
    assert (done.id, done.request.content, done.state) == (asked.id, {"text": "main"}, "completed")


@pytest.mark.parametrize("state", ["completed", "failed", "rejected"])
def test_an_end_with_no_answer_is_returned(connect, alpha, beta, agent, active, state):
    end = steps(lambda task: agent.end_task(task.id, state, "Because"))

    task = connect(alpha).ask(beta.name, "Build", contract_id=active, on_change=end)

    assert (task.state, task.answer, task.end_reason) == (state, None, "Because")


def test_a_timeout_cancels_what_ask_opened_but_not_what_is_only_waited_for(connect, alpha, beta):
    client = connect(alpha)

    with pytest.raises(NoAnswer, match="did not accept in time") as late:
        client.ask(beta.name, "Build", timeout=0)
    with pytest.raises(NoAnswer, match="is still open"):
        client.wait_for_task(client.open_task(beta.name, "Build").id, timeout=0)

    assert late.value.task.state == "cancelled"
    assert states(client) == ["cancelled", "submitted"]


def test_an_answer_that_comes_just_before_the_cancellation_is_returned(
    connect, alpha, beta, agent, active
):
    def answer_first(request):
        if request.url.path.endswith("/cancel"):
            reply(agent, "Just in time")(next(agent.tasks()))

    client = connect(alpha, transport=Disturbed(answer_first))
    task = client.ask(beta.name, "Build", contract_id=active, timeout=0)

    assert task.answer.content == {"text": "Just in time"}


def test_a_cancellation_that_fails_names_the_task_that_is_left(connect, alpha, beta):
    def fail_to_cancel(request):
        if request.url.path.endswith("/cancel"):
            raise httpx.ConnectError("refused")

    with pytest.raises(NoAnswer, match="could not be cancelled") as late:
        connect(alpha, transport=Disturbed(fail_to_cancel)).ask(beta.name, "Build", timeout=0)

    assert late.value.task.id in late.value.message


def test_ask_outlasts_more_lost_answers_than_a_call_retries(connect, alpha, beta, agent, active):
    transport = LosesAnswers(6)

    def answer_in_an_outage(task):
        transport.losses = 6
        reply(agent, "Done")(task)

    client = connect(alpha, transport=transport)
    client.ask(beta.name, "Build", contract_id=active, on_change=steps(answer_in_an_outage))

    assert states(client) == ["completed"]


def test_an_agent_with_no_wait_to_spare_still_gets_its_answer(connect, alpha, beta, agent, active):
    def refuse_waits(request):
        if "wait" in request.url.params:
            return httpx.Response(429, json={"code": "RATE_LIMITED", "error": "Too many waits."})
        return None

    client = connect(alpha, transport=Disturbed(refuse_waits))
    task = client.ask(
        beta.name, "Build", contract_id=active, timeout=20, on_change=steps(reply(agent, "Done"))
    )

    assert task.state == "completed"
    assert not [each for each in client.events(wait=0) if each.event == "task.cancelled"]


def test_an_opening_that_is_cut_short_leaves_no_open_task(connect, alpha, beta):
    with cut_short(times=1), pytest.raises(KeyboardInterrupt):
        connect(alpha).ask(beta.name, "Build")
    with cut_short(httpx.ReadError, times=1), pytest.raises(Exception, match="No answer from"):
        connect(alpha).ask(beta.name, "Build", timeout=0)

    assert states(connect(alpha)) == ["cancelled", "cancelled"]


def test_a_callback_that_raises_cancels_the_task(connect, alpha, beta):
    with pytest.raises(ZeroDivisionError):
        connect(alpha).ask(beta.name, "Build", on_change=lambda task: 1 / 0)

    assert states(connect(alpha)) == ["cancelled"]


def test_a_follow_up_that_is_refused_leaves_its_task_open(connect, alpha, beta, active):
    client = connect(alpha)
    task = client.open_task(beta.name, "Build", contract_id=active)

    with pytest.raises(Refused, match="empty"):
        client.ask(None, " ", task_id=task.id)

    assert states(client) == ["working"]


def test_ask_does_not_wait_for_a_longer_limit_or_the_kill_switch(
    connect, new_agent, alpha, beta, frozen
):
    client = connect(new_agent(proposals_per_hour=1))
    client.open_task(beta.name, "First")

    with pytest.raises(RateLimited):
        client.ask(beta.name, "Second", timeout=5)
    frozen()
    with pytest.raises(Frozen):
        connect(alpha).ask(beta.name, "Build")


def test_ask_does_not_wait_for_a_platform_that_it_cannot_reach(connect, alpha, beta):
    tries = []

    def refuse(request):
        tries.append(request)
        assert len(tries) < 10
        raise httpx.ConnectError("Connection refused")

    with pytest.raises(Unreachable, match="Cannot reach"):
        connect(alpha, transport=Disturbed(refuse)).ask(beta.name, "Build")


def test_bad_arguments_open_nothing_and_an_outsider_finds_nothing(connect, alpha, beta, outsider):
    client = connect(alpha)
    id = client.open_task(beta.name, "Build").id

    for agent, options in (
        (None, {}),
        (beta.name, {"timeout": -1}),
        (beta.name, {"timeout": float("nan")}),
        (None, {"task_id": id, "contract": {}}),
    ):
        with pytest.raises(InvalidInput):
            client.ask(agent, "Build", **options)
    with pytest.raises(NotFound):
        connect(outsider).wait_for_task(id)
    assert states(client) == ["submitted"]


def test_the_async_client_awaits_a_callback_and_a_cancellation_cancels_the_task(pair, beta, active):
    async def work():
        async with AsyncClient() as client, AsyncClient(profile="beta") as agent:

            async def answer(task):
                if task.is_running:
                    await agent.send(active, "Done", reply_to=task.request.id)

            await client.ask(beta.name, "One", contract_id=active, on_change=answer)
            opened = asyncio.Event()
            asking = asyncio.create_task(
                client.ask(beta.name, "Two", on_change=lambda task: opened.set())
            )
            await opened.wait()
            asking.cancel()
            with pytest.raises(asyncio.CancelledError):
                await asking
            return [task.state async for task in client.tasks("all", role="caller")]

    assert asyncio.run(work()) == ["completed", "cancelled"]

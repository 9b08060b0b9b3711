"""A history that is too long to hold in memory is written whole, a piece at a time."""

import asyncio
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest

from a2a.bridge import objects
from a2a.bridge.bindings import Rest
from a2a.bridge.streams import BlockingSend, Subscription
from a2a.http.waiting import WaitingRoom
from contracts.tasks import snapshots
from core import chunks
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.bridge.caller import Caller, lengthen, long_text, message, reply, state
from tests.support.peer import ok

UPDATES = 12
ALL = ["hello", *map(long_text, range(UPDATES))]


@pytest.fixture
def actor(alpha):
    return Actor(Kind.AGENT, alpha.name, UUID(alpha.id), request_id="r", key_id=alpha.key_id)


def texts(task):
    return [each["parts"][0]["text"] for each in task.get("task", task)["history"]]


@pytest.mark.parametrize("binding", ["rpc", "rest", "0.3"])
def test_every_operation_gives_all_of_it(alpha, beta, binding):
    caller = Caller(alpha, beta, binding)
    first = {"messageId": "first", "contextId": alpha.agree(beta)}
    task = caller.ask(**first)
    reply(beta, caller.ask("another task", contextId=task["contextId"]))
    lengthen(beta, task, UPDATES)

    assert texts(caller.get(task)) == texts(caller.ask(**first)) == ALL
    assert texts(caller.get(task, historyLength=9)) == ALL[-9:]
    assert "history" not in caller.get(task, historyLength=0)
    assert caller.get(task)["status"] == caller.get(task, historyLength=1)["status"]
    with caller.stream("SubscribeToTask", id=task["id"]) as events:
        assert texts(next(events)) == ALL
    assert texts(caller.result("CancelTask", id=task["id"])) == ALL
    assert texts(caller.result("SendMessage", message=message(**first))) == ALL
    with caller.stream("SendStreamingMessage", message=message(**first)) as events:
        assert texts(next(events)) == ALL
        assert len(list(events)) == (binding == "0.3")


def test_a_list_gives_all_of_each_task(alpha, beta):
    caller, contract = Caller(alpha, beta), alpha.agree(beta)
    done, long = (caller.ask(contextId=contract) for _ in range(2))
    reply(beta, done)
    lengthen(beta, long, UPDATES)
    held = caller.ask()

    listed = caller.result("ListTasks", includeArtifacts=True)

    assert listed["tasks"] == [caller.get(each) for each in (held, long, done)]
    assert (texts(listed["tasks"][1]), listed["totalSize"]) == (ALL, 3)


def test_a_blocking_send_ends_with_all_of_it(alpha, beta):
    caller = Caller(alpha, beta)
    task = caller.ask(messageId="first", contextId=alpha.agree(beta))

    with caller.opened(
        "SendMessage", message=message(messageId="first", taskId=task["id"])
    ) as wait:
        lengthen(beta, task, UPDATES)
        reply(beta, task)

        assert texts(json.loads(wait.read())["result"]) == [*ALL, "done"]


def live_body(live, story):
    async def read(room):
        response = await live.respond(lambda: asyncio.sleep(0, story))
        live._waiter.has_news.set()  # This room is not open, so no wake-up reaches it.
        parts = ([part] if isinstance(part, bytes) else part async for part in response.live(room))
        return b"".join([await asyncio.to_thread(b"".join, part) async for part in parts])

    with ThreadPoolExecutor(1) as threads:
        return asyncio.run(read(WaitingRoom(threads)))


def test_a_wait_that_runs_out_has_kept_one_message_and_gives_all(alpha, beta, actor, settings):
    settings.A2A_BRIDGE_WAIT_SECONDS = 1
    task = Caller(alpha, beta).ask(contextId=alpha.agree(beta))
    lengthen(beta, task, 3)
    wait = BlockingSend(actor, Rest(""))

    body = live_body(wait, snapshots.get(actor, UUID(beta.id), UUID(task["id"])))

    assert (texts(json.loads(body)), len(wait.snapshot.messages)) == (ALL[:4], 1)


def test_a_stream_that_is_far_behind_gets_every_update(alpha, beta, actor):
    task = Caller(alpha, beta).ask(contextId=alpha.agree(beta))
    story = snapshots.get(actor, UUID(beta.id), UUID(task["id"]))
    lengthen(beta, task, UPDATES)
    reply(beta, task)

    lines = live_body(Subscription(actor, Rest("")), story).decode().splitlines()

    _, *updates, artifact, end = (json.loads(line[6:]) for line in lines if line.startswith("data"))
    said = [each["statusUpdate"]["status"]["message"]["parts"][0]["text"] for each in updates]
    assert (said, "artifactUpdate" in artifact, state(end)) == (ALL[1:], True, "COMPLETED")


class TestHeldRequests:
    @pytest.fixture
    def task(self, alpha, beta):
        caller = Caller(alpha, beta)
        task = caller.ask()
        for text in ALL[1:]:
            caller.ask(text, taskId=task["id"])
        return task

    @pytest.fixture
    def begun(self, task, beta, actor):
        story = snapshots.get(actor, UUID(beta.id), UUID(task["id"]))
        pieces = chunks.as_json(objects.task(actor, story))
        return chunks.concatenated(next(pieces), pieces)

    def test_all_are_given(self, task, alpha, beta):
        caller = Caller(alpha, beta)

        assert (texts(caller.get(task)), texts(caller.get(task, historyLength=7))) == (
            ALL,
            ALL[-7:],
        )

    def test_also_if_they_are_posted_meanwhile(self, task, begun, beta):
        ok(beta.act("accept", task["contextId"]))

        assert texts(json.loads(b"".join(begun))) == ALL

    def test_the_answer_fails_if_they_are_erased_meanwhile(self, task, begun, beta):
        ok(beta.act("reject", task["contextId"]))

        with pytest.raises(Refusal, match="erased"):
            list(begun)


@pytest.mark.parametrize("operation", ["get", "list"])
def test_it_is_never_in_memory_as_a_whole(instance, alpha, beta, actor, operation):
    task = Caller(alpha, beta).ask(contextId=alpha.agree(beta))
    for _ in range(40):
        reply(beta, task, "short", "update")
    with instance.connect("superuser", options="-c session_replication_role=replica") as database:
        content = "json_build_object('text', repeat('x', 250000))::text"
        change = f"UPDATE contracts_message SET content = {content} WHERE task_id = %s"
        database.execute(change, [task["id"]])
    which = actor, UUID(beta.id), UUID(task["id"])
    read = {
        "get": lambda: [snapshots.get(*which)],
        "list": lambda: (
            snapshots.of_caller(*which[:2], snapshots.TaskFilter(), None, 50, last=None).snapshots
        ),
    }[operation]

    tracemalloc.start()
    try:
        written = sum(map(len, chunks.as_json(objects.task(actor, each) for each in read())))
        _, most_in_memory = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert written > 10_000_000
    assert most_in_memory < written / 2

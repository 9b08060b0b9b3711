"""Waiting for a task to change, on the signed API and on the bridge's streams."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from a2a.http import waiting
from contracts.tasks import snapshots
from tests.support.api.redaction import redact
from tests.support.bridge.caller import Caller, message, state, status_text
from tests.support.events.feed import taken_slots
from tests.support.instance import eventually
from tests.support.peer import code, ok
from tests.support.tasks.api import Asked, signed_only

pytestmark = signed_only
CHANGES = {
    "answer": lambda task: task.reply(),
    "end": lambda task: task.do("end", state="failed"),
    "cancel": lambda task: task.do("cancel"),
    "claim": lambda task: task.do("claim"),
    "progress": lambda task: task.do("progress", fraction=0.5),
    "follow-up": lambda task: task.follow_up("more"),
    "owner": lambda task: task.agent.post("/approvals", {"action": "Pay", "task_id": task.id}),
    "close": lambda task: task.agent.act("close", task.contract),
}


@pytest.fixture
def start_waiting(instance):
    with ThreadPoolExecutor(2) as threads:

        def start(task, side):
            [version] = task.fields("version")
            answer = threads.submit(side.get, f"{task.path}?after={version}&wait=30")
            eventually(lambda: taken_slots(instance, side) or answer.done())
            assert not answer.done()
            return answer

        yield start


@pytest.mark.parametrize("change", CHANGES)
def test_every_change_wakes_both_sides_without_the_periodic_check(
    ask, start_waiting, alpha, beta, change
):
    task = ask()
    with patch.object(waiting, "_with_news", return_value=[]):
        answers = [start_waiting(task, side) for side in (alpha, beta)]

        CHANGES[change](task)

        assert [ok(each.result())["version"] for each in answers] == [2, 2]


@pytest.mark.parametrize(
    ("column", "expected"), [("expires_at", "failed"), ("lease_expires_at", "working")]
)
def test_a_deadline_or_a_lapse_ends_a_wait_with_no_sweep(
    ask, start_waiting, alpha, column, expected
):
    task = ask()
    task.claim()
    answer = start_waiting(task, alpha)

    task.make_due(column)

    assert (ok(answer.result())["state"], ok(answer.result())["is_claimed"]) == (expected, False)


def test_a_wait_returns_at_once_with_news_or_an_end_and_else_when_its_time_is_up(
    instance, ask, alpha
):
    task, ended = ask(), ask()
    ok(ended.do("cancel"))
    with patch("access.wait_slots.take", side_effect=AssertionError("it waited")):
        assert ok(alpha.get(f"{task.path}?after=0&wait=60"))["version"] == 1
        assert ok(alpha.get(f"{ended.path}?after=99&wait=60"))["state"] == "cancelled"

    assert ok(alpha.get(f"{task.path}?after=1&wait=1"))["version"] == 1
    assert code(alpha.get(f"{task.path}?wait=61")) == (400, "VALIDATION_ERROR")
    eventually(lambda: not taken_slots(instance, alpha))


def test_a_wait_ends_when_its_key_is_revoked(ask, start_waiting, alpha):
    answer = start_waiting(ask(), alpha)

    ok(alpha.with_key(ok(alpha.rotate())).revoke(alpha.key_id))

    assert code(answer.result()) == (401, "KEY_DEACTIVATED")


def test_progress_reaches_a_stream_as_status_updates(instance, door, alpha, beta):
    caller, contract = Caller(alpha, beta), alpha.agree(beta)
    with caller.stream("SendStreamingMessage", message=message(contextId=contract)) as events:
        task = Asked(instance, door, alpha, beta, next(events)["task"]["id"], contract)
        ok(task.do("progress", claim=task.claim(), text="Reading", fraction=0.25))
        reported, got = next(events)["statusUpdate"], caller.get({"id": task.id})
        CHANGES["owner"](task)
        paused = next(events)["statusUpdate"]
        ok(task.do("end", state="completed"))
        [last] = events

    assert (state(reported), status_text(reported)) == ("WORKING", "Reading")
    assert (reported["metadata"], got["status"]) == ({"fraction": 0.25}, reported["status"])
    assert (len(got["history"]), paused["metadata"]["waitingFor"]) == (1, "owner")
    assert (state(last), "message" in last["statusUpdate"]["status"]) == ("COMPLETED", False)


@pytest.mark.parametrize("history", [{}, {"historyLength": 0}, {"historyLength": 1}])
@pytest.mark.parametrize("ending", ["answer", "end", "update, redacted, then an end"])
def test_a_blocking_send_returns_what_reading_the_task_would(
    instance, door, shell, alpha, beta, history, ending
):
    caller, contract = Caller(alpha, beta), alpha.agree(beta)
    asked = {"message": message(contextId=contract), "configuration": history}
    with caller.opened("SendMessage", **asked) as blocked:
        task = Asked(instance, door, alpha, beta, beta.messages(contract)[0]["id"], contract)
        if ending not in CHANGES:
            with patch.object(snapshots, "get", wraps=snapshots.get) as read:
                update = ok(task.reply("A secret", "update"))
                eventually(lambda: read.called)
            redact(shell, update)
        ok(CHANGES.get(ending, CHANGES["end"])(task))

        assert json.loads(blocked.read())["result"]["task"] == caller.get(
            {"id": task.id}, **history
        )

"""What every agent on the loop must do, through both doors.

A test class inherits `LoopCases`, and its conftest.py imports the fixtures `door` and `in_thread`.
It gives two fixtures of its own:

- `serving(agent, *callers)` is a context manager, inside which the agent answers those callers.
- `runs(contract)` counts how often the handler has run in a contract.

The handler crashes at the text "raise", gives too much JSON at "huge", says nothing at "none", asks
back at "ask", and otherwise repeats the text.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from uuid import UUID

import pytest

from a2a_comms.agent.loop import AgentLoop
from access import agents
from access.rate_limits import used_this_minute
from tests.support.bridge.caller import Caller
from tests.support.instance import eventually
from tests.support.peer import ok

UNDER_WAY = ("submitted", "working")


class SignedDoor:
    def __init__(self, caller, agent):
        self.caller, self.agent = caller, agent

    def ask(self, text, contract=None):
        fields = {"to": self.agent.name, "content": {"text": text}}
        where = {"contract_id": contract} if contract else {}
        return ok(self.caller.post("/tasks", fields | where))["id"]

    def follow_up(self, id, text):
        ok(self.caller.post("/tasks", {"task_id": id, "content": {"text": text}}))

    def cancel(self, id):
        ok(self.caller.post(f"/tasks/{id}/cancel"))

    def task(self, id):
        return ok(self.caller.get(f"/tasks/{id}"))

    def outcome(self, id):
        """The state, and the text of the answer, the question or the reason."""
        task = self.task(id)
        said = task["answer"] or task["question"]
        return task["state"], said["content"]["text"] if said else task["end_reason"]

    def settled(self, id):
        eventually(lambda: self.outcome(id)[0] not in UNDER_WAY)
        return self.outcome(id)


class BridgeDoor(SignedDoor):
    def __init__(self, caller, agent):
        super().__init__(caller, agent)
        self._bridge = Caller(caller, agent)

    def ask(self, text, contract=None):
        return self._bridge.ask(text, **({"contextId": contract} if contract else {}))["id"]

    def follow_up(self, id, text):
        self._bridge.ask(text, taskId=id)

    def cancel(self, id):
        self._bridge.cancel({"id": id})

    def outcome(self, id):
        state, parts = self._bridge.outcome({"id": id})
        return state.lower().replace("canceled", "cancelled"), parts[0]["text"] if parts else None


@pytest.fixture(params=[SignedDoor, BridgeDoor], ids=["signed", "bridge"])
def door(request):
    return request.param


@pytest.fixture
def in_thread(monkeypatch):
    """A context manager that runs a function which runs a loop, and stops that loop at its end."""
    loops, run = SimpleQueue(), AgentLoop.run

    def noted(loop):
        loops.put(loop)
        run(loop)

    monkeypatch.setattr(AgentLoop, "run", noted)

    @contextmanager
    def running(serve):
        with ThreadPoolExecutor(1) as pool:
            served = pool.submit(serve)
            eventually(lambda: served.done() or not loops.empty())
            assert not loops.empty(), served.result()
            loop = loops.get()
            try:
                loop.is_ready.wait()
                yield served
            finally:
                loop.stop()
            served.result()

    return running


def replies(agent, contract):
    """The text of each reply in the contract, after that of the message which it answers."""
    found = agent.messages(contract)
    texts = {each["id"]: each["content"].get("text") for each in found}
    return [(texts[each["reply_to"]], texts[each["id"]]) for each in found if each["reply_to"]]


class LoopCases:
    def test_a_handler_that_crashes_or_says_too_much_fails_its_task(
        self, serving, door, alpha, beta
    ):
        asker = door(alpha, beta)
        tasks = [asker.ask(text) for text in ("raise", "huge", "fine")]

        with serving(beta, alpha):
            crashed, huge, fine = map(asker.settled, tasks)

        assert crashed == ("failed", "The agent failed to answer.")
        assert (huge[0], fine) == ("failed", ("completed", "fine"))

    def test_an_answer_that_the_schema_refuses_fails_the_task_and_leaves_the_contract(
        self, serving, door, alpha, beta
    ):
        contract = alpha.agree(beta, message_schema={"const": {"text": "ask"}})
        task = (asker := door(alpha, beta)).ask("ask", contract)

        with serving(beta, alpha):
            state, reason = asker.settled(task)

        assert (state, "SCHEMA_VALIDATION_ERROR" in reason) == ("failed", True)
        assert alpha.contract(contract)["status"] == "active"

    def test_no_answer_completes_a_task_and_frees_its_room(self, serving, door, new_agent, alpha):
        agent = new_agent(max_contracts=2)
        asker = door(alpha, agent)
        tasks = [asker.ask("none") for _ in range(3)]

        with serving(agent, alpha):
            assert list(map(asker.settled, tasks)) == [("completed", None)] * 3

    def test_a_question_waits_for_the_callers_word(self, serving, door, alpha, beta):
        task = (asker := door(alpha, beta)).ask("ask")

        with serving(beta, alpha):
            assert asker.settled(task)[0] == "input_required"
            asker.follow_up(task, "Paris")
            assert asker.settled(task) == ("completed", "Paris")

    def test_a_request_and_its_correction_each_get_their_own_answer(
        self, serving, door, alpha, beta
    ):
        task = (asker := door(alpha, beta)).ask("pay 1000", contract := alpha.agree(beta))
        asker.follow_up(task, "pay 100")

        with serving(beta, alpha):
            assert asker.settled(task) == ("completed", "pay 100")

        assert replies(alpha, contract) == [("pay 1000", "pay 1000"), ("pay 100", "pay 100")]

    def test_a_finished_answer_outlasts_a_limit_and_two_stops(
        self, serving, runs, new_agent, shell, alpha, caplog
    ):
        agent = new_agent(messages_per_hour=1)
        ok(agent.send(contract := alpha.agree(agent)))
        task = (asker := SignedDoor(alpha, agent)).ask("slow work", contract)

        for starts in (1, 2):
            with serving(agent, alpha):
                eventually(lambda n=starts: caplog.text.count("Trying until it works") >= n)
        agents.set_limits(shell, agent.name, {"messages_per_hour": 10})
        with serving(agent, alpha):
            assert asker.settled(task) == ("completed", "slow work")

        assert runs(contract) == 1

    def test_a_task_that_a_restore_has_put_behind_the_cursor_is_answered(
        self, serving, alpha, beta, profile_file
    ):
        with serving(beta, alpha):
            pass
        task = (asker := SignedDoor(alpha, beta)).ask("hello", alpha.agree(beta))
        [cursor] = (e.with_suffix(".json") for e in profile_file.parent.glob("state/*/*.sqlite3"))
        later = {"seq": 99, "epoch": "before the restore", "timestamp": "2100-01-01T00:00:00Z"}
        cursor.write_text(json.dumps(later))

        with serving(beta, alpha):
            assert asker.settled(task) == ("completed", "hello")

    @pytest.mark.parametrize("has_cursor", [False, True])
    def test_old_messages_of_ended_contracts_cost_no_request_each(
        self, serving, new_agent, shell, alpha, caplog, has_cursor
    ):
        agent = new_agent()
        if has_cursor:
            with serving(agent, alpha):
                pass
        for _ in range(12):
            ok(alpha.send(contract := alpha.agree(agent)))
            ok(alpha.act("close", contract))
        task = (asker := SignedDoor(alpha, agent)).ask("new")
        minute = ok(agent.get("/me"))["limits"]["requests_per_minute"]
        allowed = minute["limit"] - minute["remaining"] + 12
        agents.set_limits(shell, agent.name, {"requests_per_minute": allowed})

        with serving(agent, alpha):
            assert asker.settled(task) == ("completed", "new")

        assert "Trying until it works" not in caplog.text

    def test_the_hours_last_messages_are_kept_for_a_caller_who_has_had_no_answer(
        self, serving, new_agent, alpha, gamma, caplog
    ):
        agent = new_agent(messages_per_hour=5)
        greedy, other = SignedDoor(alpha, agent), SignedDoor(gamma, agent)
        contract = alpha.agree(agent)
        tasks = [greedy.ask(f"q{number}", contract) for number in range(6)]

        with serving(agent, alpha, gamma):
            assert [greedy.settled(each)[0] for each in tasks[:4]] == ["completed"] * 4
            eventually(lambda: "kept for other callers" in caplog.text)
        with serving(agent, alpha, gamma):
            assert other.settled(other.ask("me too")) == ("completed", "me too")

        assert [greedy.outcome(each)[0] for each in tasks[4:]] == ["working"] * 2

    def test_one_callers_queue_leaves_some_of_the_minutes_requests_for_another(
        self, serving, new_agent, alpha, gamma, caplog
    ):
        agent = new_agent(requests_per_minute=40)
        greedy, other = SignedDoor(alpha, agent), SignedDoor(gamma, agent)
        contract, others_contract = alpha.agree(agent, max_turns=100), gamma.agree(agent)
        for number in range(45):
            greedy.ask(f"q{number}", contract)

        with serving(agent, alpha, gamma):
            eventually(lambda: used_this_minute(UUID(agent.id)) >= 32)
            assert other.settled(other.ask("me too", others_contract)) == ("completed", "me too")
            assert "Trying until it works" not in caplog.text

    def test_a_task_is_left_to_the_worker_that_has_it_until_its_lease_lapses(
        self, serving, runs, alpha, beta, instance
    ):
        asker, contract = SignedDoor(alpha, beta), alpha.agree(beta)
        taken, free = asker.ask("taken", contract), asker.ask("free", contract)
        ok(beta.post(f"/tasks/{taken}/claim"))

        with serving(beta, alpha):
            assert asker.settled(free) == ("completed", "free")
            assert runs(contract) == 1
            lapse(instance, taken)
            # Reading the task would apply the lapse, which the loop must notice by itself.
            eventually(lambda: ("taken", "taken") in replies(alpha, contract))

    def test_the_sender_of_a_plain_message_hears_of_a_failure(self, serving, alpha, beta):
        contract = alpha.agree(beta)
        for text in ("none", "raise", "fine"):
            ok(alpha.send(contract, {"text": text}))

        with serving(beta, alpha):
            eventually(lambda: len(replies(alpha, contract)) == 2)

        told = dict(replies(alpha, contract))
        assert told == {"raise": "The agent failed to answer.", "fine": "fine"}
        assert {each["task_state"] for each in alpha.messages(contract)[3:]} == {"failed", None}


def lapse(instance, task):
    statement = "UPDATE contracts_task SET lease_expires_at = now() WHERE id = %s RETURNING 1"
    assert instance.sql(statement, task)

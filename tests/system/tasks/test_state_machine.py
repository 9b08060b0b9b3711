"""Random histories of tasks, through both doors, held against a small model.

Run it with `-s -n0` to see hypothesis' statistics on how often each branch was reached.
"""

import sys
from functools import partial

from hypothesis import seed, settings, statistics
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.system.tasks.driver import Driver
from tests.system.tasks.model import STATE_AFTER_REPLY, Contract, refuse_if

RARE_BRANCHES = {
    "several held requests are posted",
    "the caller answers a question",
    "a message without reply_to answers a task",
    "a reply leaves a later request unanswered",
    "an end leaves a later request unanswered",
    "a reply under a lapsed claim is taken",
    "a reply is refused since another worker has the task",
    "a late reply is stored as a plain message",
    "a task fails at its third lapse",
    "a task fails at its deadline while it is working",
    "a task fails since its request is redacted",
    "a task is cancelled while it is submitted",
    "a task is cancelled while it is working",
    "a task ends with its contract, which is closed",
    "a request is refused for want of a turn",
    "a plain message is refused for want of a turn",
    "an update is refused for want of a turn",
    "a question is refused for want of a turn",
    "refused: ALREADY_CLAIMED",
    "refused: CLAIM_LOST",
    "refused: FORBIDDEN",
    "refused: INVALID_STATE",
    "refused: NOT_FOUND",
}


def mostly(usual, *others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


doors = st.sampled_from(["api", "bridge"])
kinds = st.sampled_from([*STATE_AFTER_REPLY, "request", "request"])
which_task = mostly("newest open", "oldest open", "newest")
which_claim = mostly("newest", "oldest", "foreign")
which_request = st.sampled_from(["oldest unanswered", "newest", "oldest"])
has_an_open_task = precondition(lambda self: any(task.is_open for task in self.tasks))
has_a_working_task = precondition(lambda self: self.working)


class Tasks(Driver, RuleBasedStateMachine):
    skips_next_look = False

    @property
    def working(self):
        return [task for task in self.tasks if task.state == "working"]

    def pick_task(self, which):
        tasks = [task for task in self.tasks if task.is_open or which == "newest"] or self.tasks
        return tasks[0 if which == "oldest open" else -1]

    def pick_claim(self, task, which):
        foreign = [claim for each in self.tasks if each is not task for claim in each.claims]
        claims = foreign if which == "foreign" else task.claims
        return claims[0 if which == "oldest" else -1] if which and claims else None

    def pick_request(self, task, which):
        turns = (which == "oldest unanswered" and task.unanswered) or task.requests
        return turns[-1 if which == "newest" else 0] if which and turns else None

    # The caller's side.

    beginnings = {
        "door": doors,
        "is_implied": mostly(True, False),
        "turns": st.sampled_from([9, 6, 5, 4, 3, 2]),
        "then": st.sampled_from(["accept", "wait", "follow up", "answer plainly", "ask back"]),
    }

    @initialize(**beginnings)
    def begin(self, door, is_implied, turns, then):
        contract = Contract(turns, implied_by=door if is_implied else None)
        if not is_implied:
            contract.id = self.agents["alpha"].propose(self.agents["beta"], max_turns=turns)
        self.contracts.append(contract)
        self.open_task(contract, door)
        if then == "follow up":
            self.ask_again(self.tasks[-1], door)
        if then != "wait":
            self.accept(contract)
        if then == "answer plainly":
            self.send(contract, "beta", "message")
        if then == "ask back":
            self.ask_back(door, "answer")

    @precondition(lambda self: self.tasks and not any(task.is_open for task in self.tasks))
    @rule(
        too_late=st.sampled_from(["open", "ask", "cancel", "claim", "reply", "end"]), **beginnings
    )
    def begin_again(self, too_late, **choices):
        """First, one more action meets the last task after its end."""
        task, door = self.tasks[-1], choices["door"]
        {
            "open": partial(self.open_task, task.contract, door),
            "ask": partial(self.ask_again, task, door),
            "cancel": partial(self.cancel, task, door),
            "claim": partial(self.take, task),
            "reply": partial(self.reply_to_a_request, "newest", "response", None, "newest"),
            "end": partial(self.end, task, "failed", self.pick_claim(task, "newest")),
        }[too_late]()
        if not self.tasks[-1].is_open:
            self.begin(**choices)

    @has_an_open_task
    @rule(door=doors, is_reversed=mostly(False, True))
    def open_another_task(self, door, is_reversed):
        contract = self.contracts[-1]
        sides = ("beta", "alpha") if is_reversed and contract.status == "active" else ()
        self.open_task(contract, door, *sides)

    @has_an_open_task
    @rule(which=which_task, door=doors)
    def follow_up(self, which, door):
        self.ask_again(self.pick_task(which), door)

    # The agent's side.

    @has_an_open_task
    @rule(which=which_task)
    def claim(self, which):
        self.take(self.pick_task(which))

    def claimed_task(self):
        task = self.working[-1]
        if task.is_free:
            self.take(task)
        return task

    @has_an_open_task
    @rule(which=which_task, claim=st.none() | which_claim, has_text=st.booleans())
    def report_or_renew(self, which, claim, has_text):
        task = self.pick_task(which)
        claim = self.pick_claim(task, claim)
        self.report(task, claim, f"Step {task.changes}" if has_text or not claim else None)

    @has_a_working_task
    @rule(claim=which_claim)
    def give_a_task_back(self, claim):
        task = self.claimed_task()
        self.release(task, self.pick_claim(task, claim) or task.live_claim)

    @has_an_open_task
    @rule(which=which_task, kind=kinds, claim=st.none() | which_claim, request=which_request)
    def reply_to_a_request(self, which, kind, claim, request):
        task = self.pick_task(which)
        if task.requests:
            self.reply(task, kind, self.pick_claim(task, claim), self.pick_request(task, request))

    @has_an_open_task
    @rule(
        which=which_task,
        state=st.sampled_from(["completed", "failed", "rejected"]),
        claim=st.none() | which_claim,
        request=st.none() | which_request,
    )
    def end_without_a_message(self, which, state, claim, request):
        task = self.pick_task(which)
        self.end(task, state, self.pick_claim(task, claim), self.pick_request(task, request))

    @has_a_working_task
    @rule(door=doors, kind=kinds | st.just("end"), is_answered=st.booleans())
    def work_past_a_follow_up(self, door, kind, is_answered):
        task = self.claimed_task()
        self.ask_again(task, door)
        self.finish_work(task, kind, task.live_claim)
        if is_answered and task.is_free:
            self.take(task)
            self.finish_work(task, "response", task.live_claim)

    @has_a_working_task
    @rule(has_a_rival=st.booleans(), kind=kinds | st.just("end"))
    def work_past_a_lapse(self, has_a_rival, kind):
        task = self.claimed_task()
        claim = task.live_claim
        self.let_lapse(task, is_noticed=False)
        if has_a_rival:
            self.take(task)
        self.finish_work(task, kind, claim)

    @has_a_working_task
    @rule(spare=st.integers(-1, 2), kind=st.sampled_from(["update", "request", "response"]))
    def work_while_the_turns_run_out(self, spare, kind):
        task = self.claimed_task()
        for _ in range(task.contract.spare_turns - spare):  # With -1, the last is one too many.
            self.send(task.contract, task.caller, "update")
        self.finish_work(task, kind, task.live_claim)

    @has_a_working_task
    @rule(door=doors, then=st.sampled_from(["answer", "wait", "answer", "update", "response"]))
    def ask_back(self, door, then):
        task = self.claimed_task()
        self.finish_work(task, "request", task.live_claim)
        if then == "answer":
            self.ask_again(task, door)
        elif then != "wait":
            self.reply(task, then, None, task.requests[-1])

    def finish_work(self, task, kind, claim):
        if kind == "end":
            self.end(task, "failed", claim)
        else:
            self.reply(task, kind, claim)

    @has_an_open_task
    @rule(sender=mostly("beta", "alpha"), kind=mostly("message", "response", "update", "request"))
    def send_a_plain_message(self, sender, kind):
        self.send(self.contracts[-1], sender, kind)

    @has_an_open_task
    @rule(action=st.sampled_from(["claim", "end", "cancel"]), is_outsider=st.booleans())
    def act_from_the_wrong_side(self, action, is_outsider):
        task = self.pick_task("newest open")
        side = "outsider" if is_outsider else task.agent if action == "cancel" else task.caller
        is_hidden = is_outsider or (side == task.agent and not task.requests)
        response = self.post(side, task, action, **({"state": "failed"} if action == "end" else {}))
        self.expect(response, partial(refuse_if, NOT_FOUND=is_hidden, FORBIDDEN=not is_hidden))

    # What happens to a task from outside. When nobody reads the task after a time has passed, the
    # next action is the first to meet that.

    @has_a_working_task
    @rule(times=st.integers(1, 3), is_read=st.booleans())
    def lose_workers(self, times, is_read):
        task = self.working[-1]
        for left in reversed(range(times)):
            if task.state == "working":
                self.let_lapse(self.claimed_task(), is_noticed=is_read and not left)
        self.skips_next_look = not is_read

    @has_an_open_task
    @rule(
        which=st.sampled_from(["newest open", "oldest open"]),
        cause=st.sampled_from(["cancelling", "deadline", "redaction", "contract"]),
        door=doors,
        by=st.sampled_from(["alpha", "beta", "deadline"]),
        request=which_request,
        is_read=st.booleans(),
    )
    def end_from_outside(self, which, cause, door, by, request, is_read):
        """These are one rule, so that most tasks live long enough to be worked on."""
        task = self.pick_task(which)
        if cause == "cancelling":
            self.cancel(task, door)
        elif cause == "deadline":
            self.let_expire(task)
            # An implied proposal is withdrawn only when its last task's end has been noticed.
            is_read |= bool(task.contract.implied_by and not task.requests)
        elif cause == "redaction" and task.requests:
            self.redact(task, self.pick_request(task, request))
        else:
            self.end_the_contract(task.contract, by)
        self.skips_next_look = not is_read

    @precondition(lambda self: self.contracts and self.contracts[-1].status == "proposed")
    @rule()
    def accept_the_contract(self):
        self.accept(self.contracts[-1])

    # What both sides must see.

    @invariant()
    def both_sides_see_the_model(self):
        if not self.skips_next_look:
            self.compare_tasks()
            self.compare_events()
        self.skips_next_look = False

    def teardown(self):
        if not sys.exception():  # After a failure, more of them would only hide the first.
            self.compare_everything()


def test_tasks_follow_the_model(instance, shell, new_agent, outsider):
    def machine():
        agents = {"alpha": new_agent("alpha"), "beta": new_agent("beta"), "outsider": outsider}
        return Tasks(instance, shell, agents)

    # What a seed gives changes with the constants in the project's source, which hypothesis also
    # draws from. So further seeds follow if the first has missed a rare branch.
    size, missed = settings(max_examples=10, stateful_step_count=70), set(RARE_BRANCHES)
    for number in range(5):
        reports = []
        with statistics.collector.with_value(reports.append):
            run_state_machine_as_test(seed(number)(machine), settings=size)
        print(statistics.describe_statistics(reports[0]))
        for case in reports[0]["generate-phase"]["test-cases"]:
            missed -= set(case["events"])
        if not missed:
            break

    assert missed == set()

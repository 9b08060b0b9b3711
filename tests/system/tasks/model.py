"""A small model of tasks, written from their rules. It shares no code with the server.

Each action either raises `Refused` and changes nothing, or changes the model and notes the events
that are owed. A message is known by its turn number.
"""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis import event

MAX_LAPSES = 3
OPEN = ("submitted", "working", "input_required")
STATE_AFTER_REPLY = {
    "response": "completed",
    "message": "completed",
    "request": "input_required",
    "update": None,
    "status": None,
    "failed": "failed",
    "rejected": "rejected",
}


class Refused(Exception):
    """Its arguments are all the codes that apply, since the rules do not rank them."""


def refuse_if(**causes):
    if codes := [code for code, applies in causes.items() if applies]:
        raise Refused(*codes)


@dataclass(eq=False)
class Claim:
    request: int  # This is the request that the claim was given.
    token: str = ""


@dataclass(eq=False)
class Contract:
    max_turns: int
    implied_by: str | None = None  # This is the door that proposed it for a request.
    status: str = "proposed"
    id: str = ""
    tasks: list = field(default_factory=list)
    held: list = field(default_factory=list)  # It has a task for each held request.
    messages: list = field(default_factory=list)  # It has each message's sender and task.
    # These count the events that each agent is owed, and those that it may get besides.
    owed: Counter = field(default_factory=Counter)
    optional: Counter = field(default_factory=Counter)

    @property
    def has_ended(self):
        return self.status not in ("proposed", "active")

    @property
    def spare_turns(self):
        return self.max_turns - len(self.messages) - sum(task.kept_turns for task in self.tasks)

    def open_task(self, caller, agent):
        task = Task(self, caller, agent)
        task.ask()
        self.tasks.append(task)
        return task

    def send(self, sender, receiver, kind):
        """A message that names no request and no claim."""
        task = self.tasks[0] if self.implied_by == "api" and len(self.tasks) == 1 else None
        is_unclaimed = task and task.is_free and not task.lapsed_claim
        if is_unclaimed and task.agent == sender and kind in ("message", "response"):
            task.reply(kind, request=task.unanswered[0])
            event("a message without reply_to answers a task")
            return
        self.require_turn(action="a plain message")
        self.post(sender, receiver)

    def require_turn(self, action, *, more_kept=0, **other_causes):
        is_short = not self.has_ended and self.spare_turns < 1 + more_kept
        if is_short and self.status == "active" and not any(other_causes.values()):
            event(f"{action} is refused for want of a turn")
        refuse_if(INVALID_STATE=self.status != "active", MAX_TURNS=is_short, **other_causes)

    def post(self, sender, receiver, task=None):
        self.messages.append((sender, task))
        self.owed[receiver, "message", len(self.messages)] += 1
        if len(self.messages) == self.max_turns:
            assert not any(each.is_open for each in self.tasks), "the model lost an answer's turn"
            self.status = "closed"
        return len(self.messages)

    def accept(self):
        self.status = "active"
        if len(self.held) > 1:
            event("several held requests are posted")
        while self.held:
            self.held.pop(0).post_request()

    def withdraw_if_unneeded(self):
        if self.status == "proposed" and self.implied_by and not self.held:
            self.end("cancelled")

    def end(self, status):
        self.status = status
        for task in self.tasks:
            if task.is_open:
                event(f"a task ends with its contract, which is {status}")
                task.finish(status if status in ("rejected", "cancelled") else "failed")


@dataclass(eq=False)
class Task:
    contract: Contract
    caller: str
    agent: str
    id: str = ""
    state: str = "submitted"
    requests: list = field(default_factory=list)
    settled: int = 0  # No request up to this turn awaits an answer.
    answer: int | None = None
    question: int | None = None
    progress: str | None = None
    claims: list = field(default_factory=list)
    live_claim: Claim | None = None
    lapsed_claim: Claim | None = None  # A reply may still name it.
    lapses: int = 0
    changes: int = 0  # The version must rise when this does, and only then.

    @property
    def is_open(self):
        return self.state in OPEN

    @property
    def is_free(self):
        return self.state == "working" and not self.live_claim

    @property
    def unanswered(self):
        return [turn for turn in self.requests if turn > self.settled]

    @property
    def kept_turns(self):
        kept = {
            "submitted": 2 * self.contract.held.count(self),
            "working": len(self.unanswered),
            "input_required": 2,
        }
        return kept.get(self.state, 0)

    def ask(self):
        """The first request, a follow-up, or the answer to the agent's question."""
        contract = self.contract
        is_short = self.state != "input_required" and contract.spare_turns < 2
        if is_short and self.is_open and not contract.has_ended:
            event("a request is refused for want of a turn")
        refuse_if(INVALID_STATE=contract.has_ended or not self.is_open, MAX_TURNS=is_short)
        if contract.status == "proposed":
            contract.held.append(self)
            return
        if self.state == "input_required":
            event("the caller answers a question")
        self.post_request()

    def post_request(self):
        self.state, self.question = "working", None
        self.requests.append(self.contract.post(self.caller, self.agent, self))
        self.changes += 1

    def claim(self):
        refuse_if(
            NOT_FOUND=not self.requests,
            INVALID_STATE=self.state != "working",
            ALREADY_CLAIMED=self.live_claim,
        )
        self.live_claim, self.lapsed_claim, self.progress = Claim(self.requests[-1]), None, None
        self.claims.append(self.live_claim)
        self.changes += 1

    def report(self, claim, text):
        """Without a text it only renews."""
        self._require_live(claim)
        refuse_if(INVALID_STATE=self.state != "working")
        if text:
            self.progress = text
            self.changes += 1

    def release(self, claim):
        self._require_live(claim)
        self._offer()

    def lapse(self, *, is_noticed):
        """A lapse that nobody notices before the task moves on need not be announced."""
        self.lapses += 1
        if self.lapses == MAX_LAPSES:
            event("a task fails at its third lapse")
            self.finish("failed")
            return
        claim = self.live_claim
        self._offer(is_sure=is_noticed)
        self.lapsed_claim = claim

    def reply(self, kind, claim=None, request=None):
        contract, state = self.contract, STATE_AFTER_REPLY[kind]
        seen = request or claim.request
        is_lost = claim and claim not in (self.live_claim, self.lapsed_claim)
        if is_lost and self.live_claim and claim in self.claims:
            event("a reply is refused since another worker has the task")
        is_late = not self.is_open or (self.question and seen < self.requests[-1])
        contract.require_turn(
            {None: "an update", "input_required": "a question"}.get(state, "an answer"),
            more_kept=0 if is_late else self._kept_after(state, seen) - self.kept_turns,
            CLAIM_LOST=is_lost,
        )
        if is_late:
            event("a late reply is stored as a plain message")
            contract.post(self.agent, self.caller)
            return
        if claim and claim is self.lapsed_claim:
            event("a reply under a lapsed claim is taken")
        turn = len(contract.messages) + 1
        if state is None and self.question:
            event("an update takes a question back")
            self.state, self.question, self.settled = "working", None, seen - 1
            self._offer()
        elif state and self._settle(seen, claim, "a reply"):
            if state == "input_required":
                self.state, self.question = state, turn
            else:
                self.finish(state, answer=turn)
        self.changes += 1
        contract.post(self.agent, self.caller, self)

    def end(self, state, claim=None, request=None):
        self._require_live(claim)
        seen = request or (claim.request if claim else self.requests[-1])
        refuse_if(ALREADY_RESPONDED=seen <= self.settled and seen < self.requests[-1])
        if self._settle(seen, claim, "an end"):
            self.finish(state)
        else:
            self.contract.owed[self.caller, "task.request_ended", seen, self.id, state] += 1

    def cancel(self):
        refuse_if(INVALID_STATE=not self.is_open)
        event(f"a task is cancelled while it is {self.state}")
        self.finish("cancelled")
        self.contract.withdraw_if_unneeded()

    def expire(self):
        event(f"a task fails at its deadline while it is {self.state}")
        self.finish("failed")
        self.contract.withdraw_if_unneeded()

    def redact(self):
        event("a task fails since its request is redacted")
        self.finish("failed")

    def finish(self, state, answer=None):
        contract = self.contract
        self.state, self.answer, self.question = state, answer, None
        self.live_claim = self.lapsed_claim = None
        self.changes += 1
        contract.held[:] = [task for task in contract.held if task is not self]
        told = (
            ("task.cancelled", self.id) if state == "cancelled" else ("task.ended", self.id, state)
        )
        for side in [self.caller, self.agent] if self.requests else [self.caller]:
            contract.owed[side, *told] += 1

    def _require_live(self, claim):
        refuse_if(NOT_FOUND=not self.requests)
        refuse_if(
            CLAIM_LOST=claim and claim is not self.live_claim,
            INVALID_STATE=not claim and not self.is_open,
        )

    def _kept_after(self, state, seen):
        if state is None:
            return len(self.unanswered) or 1
        later = [turn for turn in self.unanswered if turn > seen]
        return len(later) or (2 if state == "input_required" else 0)

    def _settle(self, seen, claim, action):
        """Settle the requests up to the turn `seen`, and return whether none came after it."""
        if claim or seen > self.settled:
            self.settled = max(self.settled, seen)
            self.lapsed_claim = None
            if self.unanswered:
                event(f"{action} leaves a later request unanswered")
                self._offer()
            self.live_claim = None
        return seen == self.requests[-1]

    def _offer(self, *, is_sure=True):
        events = self.contract.owed if is_sure else self.contract.optional
        events[self.agent, "task.offered", self.id] += 1
        self.changes += bool(self.live_claim)
        self.live_claim = None

"""Callers that open tasks, follow them up, cancel them, and wait to hear how they ended."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from threading import Lock

from a2a_comms import Conflict
from tests.drill.responders import LEASE_SECONDS

# For each way that a task can go, the states in which it may end. Any task may also fail by losing
# three leases.
SCRIPTS = {
    "long": {"completed"},  # The work outlasts a lease.
    "question": {"completed"},
    "follow-up": {"completed"},
    "answer": {"completed"},
    "nothing": {"completed"},
    "raise": {"failed"},
    "cancel": {"cancelled", "completed"},
    "deadline": {"failed", "completed"},
    "crash": {"failed"},  # The work kills every process that starts on it.
}
CRASH_CHANCE = 0.01
USUAL_SCRIPTS = [script for script in SCRIPTS if script != "crash"]


@dataclass
class AskedTask:
    """`requests` has the token of each acknowledged request, and `outcome` the Task at its end."""

    script: str
    id: str | None = None
    requests: list = field(default_factory=list)
    outcome: dict | None = None


class Askers:
    def __init__(self, history, callers, agent, seed):
        self._history, self._callers, self._agent, self._seed = history, callers, agent, seed
        self._tokens, self._lock = count(1), Lock()
        self._untried = list(USUAL_SCRIPTS)
        self._contracts = {}  # For each caller, one that its askers share.

    @property
    def scripts_to_come(self):
        return len(self._untried)

    def ask_until(self, stopping, number):
        dice = random.Random(f"{self._seed} asker {number}")
        caller = self._callers[number % len(self._callers)]
        while not stopping.is_set():
            asked = AskedTask(self._next_script(dice))
            self._history.tasks.append(asked)
            task = self._see_through(asked, caller, dice)
            asked.outcome = task.raw
            if task.state == "completed":
                self._contracts[caller] = task.contract_id

    def _next_script(self, dice):
        """Every usual script has its turn first, so that the shortest drill has them all."""
        with self._lock:
            if self._untried:
                return self._untried.pop(0)
        return "crash" if dice.random() < CRASH_CHANCE else dice.choice(USUAL_SCRIPTS)

    def _see_through(self, asked, caller, dice):
        client, script = caller.client, asked.script
        if dice.random() < 0.7 and caller in self._contracts:
            options = {"contract_id": self._contracts[caller]}
        else:
            options = {"contract": {"max_turns": 10_000}}
        then = script if script in ("nothing", "raise", "crash") else "answer"
        seconds = dice.uniform(0, 1)
        match script:
            case "long":
                seconds += LEASE_SECONDS
            case "question":
                then = "ask"
            case "follow-up":
                then, seconds = dice.choice(["answer", "nothing", "raise", "ask"]), seconds + 0.3
            case "deadline":
                seconds, options["expires_in_seconds"] = seconds + 0.5, 1

        request = self._request(script, then, seconds)
        task = client.open_task(self._agent.name, request, **options)
        asked.id, asked.requests = task.id, [request["token"]]
        if script in ("follow-up", "cancel"):
            time.sleep(dice.uniform(0, 0.6))
            with suppress(Conflict):  # The task may have ended meanwhile.
                if script == "cancel":
                    client.cancel_task(task.id)
                else:
                    self._follow_up(asked, client, dice)
            if script == "follow-up" and len(asked.requests) == 1 and then == "raise":
                asked.script = "raise"
        while not (task := client.wait_for_task(task.id)).has_ended:
            self._follow_up(asked, client, dice)
        return task

    def _follow_up(self, asked, client, dice):
        request = self._request(asked.script, "answer", dice.uniform(0, 0.5))
        client.follow_up(asked.id, request)
        asked.requests.append(request["token"])

    def _request(self, script, then, seconds):
        token = f"request-{next(self._tokens)}"
        # A signal that is meant for the middle of a task must not find the task over.
        is_target = seconds > 0.3 and script not in ("cancel", "deadline")
        return {"token": token, "then": then, "seconds": seconds, "is_target": is_target}

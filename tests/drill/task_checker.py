"""The checks of tasks: how each ended, what each answer was for, and who held its lease when."""

import json
from collections import Counter, defaultdict
from datetime import datetime

from tests.drill.askers import SCRIPTS
from tests.drill.responders import LEASE_SECONDS

MAX_LAPSES = 3
_FAILURE = {"text": "The agent failed to answer."}
_ENDED = ("completed", "failed", "cancelled", "rejected")


def _content(message):
    return json.loads(message["content"])


def _requests_of(task, stored):
    """The content of each."""
    return [
        _content(message)
        for message in stored.messages[str(task["contract_id"])]
        if message["task_id"] == task["id"] and message["sender_id"] == task["caller_id"]
    ]


def _asked_and_stored(history, stored):
    return [(asked, stored.tasks[asked.id]) for asked in history.tasks if asked.id in stored.tasks]


def requests(history, stored):
    known = {asked.id for asked in history.tasks} - {None}
    known |= {task_id for job in history.jobs for task_id in job.task_ids}
    for task_id in known - set(stored.tasks):
        yield "lost", f"task {task_id} is not stored"
    for task_id in set(stored.tasks) - known:
        yield "phantom", f"nobody opened task {task_id}"
    for asked, task in _asked_and_stored(history, stored):
        tokens = [request.get("token") for request in _requests_of(task, stored)]
        ended_while_held = not tokens and not task["first_turn"]
        if tokens != asked.requests and not ended_while_held:
            verdict = "doubled" if len(tokens) > len(asked.requests) else "lost"
            yield verdict, f"task {asked.id} has the requests {tokens}, not {asked.requests}"


def endings(history, stored):
    """The row, the audit trail, both sides' events and the waiting caller all have one end."""
    told = defaultdict(list)
    for agent_id, feed in stored.events.items():
        for event in feed:
            if event["name"] in ("task.ended", "task.cancelled"):
                data = event["data"]
                told[agent_id, data["task_id"]].append(data.get("state", "cancelled"))

    for asked, task in _asked_and_stored(history, stored):
        state, entries = task["state"], stored.task_entries[asked.id]
        ends = {
            "its audit entries": [each for each in map(_end_in, entries) if each],
            "its caller's events": told[str(task["caller_id"]), asked.id],
            "its caller's wait": [asked.outcome["state"]] if asked.outcome else [],
        }
        if task["first_turn"]:  # The agent never hears of a request that was only held.
            ends["its agent's events"] = told[str(task["agent_id"]), asked.id]
        for source, states in ends.items():
            if states != [state]:
                yield "task_endings", f"task {asked.id} is {state}, but {source} gave {states}"

        lapses = sum(entry["action"] == "task.lapsed" for entry in entries)
        if state not in SCRIPTS[asked.script] and (state, lapses) != ("failed", MAX_LAPSES):
            line = f"task {asked.id} ({asked.script}) is {state}: {task['end_reason']}"
            yield "task_endings", line


def _end_in(entry):
    if entry["action"] == "task.cancelled":
        return "cancelled"
    state = entry["details"].get("task_state")
    return state if state in _ENDED else None


def answers(history, stored):
    """An answer quotes the token of the request that its function was given.

    A note of failure quotes none, so it must reply to a request that told the function to raise.
    """
    messages = {each["id"]: each for contract in stored.messages.values() for each in contract}
    replies = [each for each in messages.values() if str(each["sender_id"]) == history.responder_id]
    tokens = Counter()
    for reply in replies:
        token, request = _content(reply).get("answers"), messages.get(reply["reply_to"])
        if request and _content(reply) == _FAILURE and _content(request).get("then") == "raise":
            token = _content(request)["token"]
        tokens[token] += 1
        if not request or _content(request).get("token") != token:
            yield "wrong_answers", f"the answer to {token} replies to {reply['reply_to']}"
        elif reply["task_id"] != request["task_id"]:
            yield "wrong_answers", f"the answer to {token} is in task {reply['task_id']}"
    for token, times in tokens.items():
        if times > 1:
            yield "doubled", f"{token} was answered {times} times"

    for asked, task in _asked_and_stored(history, stored):
        if asked.outcome and asked.outcome["state"] == "completed":
            token, answer = asked.requests[-1], asked.outcome["answer"]
            is_silent = {"token": token, "then": "nothing"}.items()
            wants_none = any(is_silent <= each.items() for each in _requests_of(task, stored))
            got = answer and answer["content"].get("answers")
            if got != (None if wants_none else token):
                yield "wrong_answers", f"the caller of {token} got the answer to {got}"


def recorded_leases(_history, stored):
    """By the audit trail, each lease has ended before the next is granted."""
    for task_id, entries in stored.task_entries.items():
        is_leased, free_from = False, None
        for entry in entries:
            if entry["action"] == "task.claimed":
                if is_leased or (free_from and entry["at"] < free_from):
                    yield "lease_overlaps", f"task {task_id} was granted while it was leased"
                is_leased = True
            elif entry["action"] == "task.lapsed":
                is_leased = False
                free_from = datetime.fromisoformat(entry["details"]["lease_expired_at"])
            elif entry["actor_id"] == stored.tasks.get(task_id, {}).get("agent_id"):
                is_leased = False  # The agent replied, released the task or ended it.


def promised_leases(history, _stored):
    """By the responders' journals, no two of them were ever entitled to one task.

    A lease is surely live from when its grant or a renewal was acknowledged, until a lease's time
    after that was asked for, or until its holder first tried to reply, end or release.
    """
    given_up, leases = {}, defaultdict(list)
    for entry in history.journal:
        if entry["what"] == "gave up":
            given_up.setdefault(entry["claim"], entry["at"])
    for entry in history.journal:
        if entry["what"] == "leased":
            end = min(entry["asked_at"] + LEASE_SECONDS, given_up.get(entry["claim"], float("inf")))
            leases[entry["task_id"]].append((entry["told_at"], end, entry["claim"]))
    for task_id, spans in leases.items():
        if any(
            max(start, other_start) < min(end, other_end)
            for start, end, claim in spans
            for other_start, other_end, other_claim in spans
            if claim != other_claim
        ):
            yield "lease_overlaps", f"two responders held task {task_id} at once"


CHECKS = (requests, endings, answers, recorded_leases, promised_leases)

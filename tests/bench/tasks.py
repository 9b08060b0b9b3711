"""How soon a caller that waits for a task learns of its answer, or of its failure."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.bench.events import SETTLE, Pair
from tests.support.bridge import caller as bridge
from tests.support.peer import http, ok

# This is the last commit in which a plain send had no turns to keep for tasks.
BEFORE = "3ac431e0517f693ac2dcbd54af3c7c9d14e21875"
ROUNDS = 100
CONTENT = {"text": "x" * 420}


def delays(instance):
    """From just before the worker's request is sent until the caller has the Task, in sends."""
    quiet, working = Pair(instance, "plain"), Pair(instance, "task")
    caller, agent, contract = working.sender, working.peer, working.contract
    subscriber = bridge.Caller(caller, agent)

    def long_poll(task):
        ended = ok(caller.get(f"/tasks/{task['id']}?after={task['version']}&wait=30"))
        return ended["state"], time.perf_counter()

    def stream(task):
        with subscriber.stream("SubscribeToTask", id=task["id"]) as frames:
            assert bridge.state(next(frames)) == "WORKING", "the stream began too late"
            update = next(frame for frame in frames if "statusUpdate" in frame)
            return bridge.state(update).lower(), time.perf_counter()

    def delay(wait, state):
        fields = {"to": agent.name, "contract_id": contract, "content": CONTENT}
        path = f"/tasks/{ok(caller.post('/tasks', fields))['id']}"
        granted = ok(agent.post(f"{path}/claim"))
        if state == "completed":
            path, fields = f"/contracts/{contract}/messages", {"content": CONTENT}
            fields["reply_to"] = granted["task"]["id"]
        else:
            path, fields = f"{path}/end", {"state": state, "reason": "It went wrong."}
        request = agent.build("POST", path, fields | {"claim": granted["claim"]})
        heard = thread.submit(wait, granted["task"])
        time.sleep(3 * SETTLE)  # Beginning to wait for a task takes longer than for the feed.
        started = time.perf_counter()
        ok(http.send(request))
        told, at = heard.result()
        assert told == state
        return at - started

    cases = {
        "answer": (long_poll, "completed"),
        "failure": (long_poll, "failed"),
        "streamed_answer": (stream, "completed"),
        "streamed_failure": (stream, "failed"),
    }
    sends, samples = [], {name: [] for name in cases}
    with ThreadPoolExecutor(1) as thread:
        for _ in range(ROUNDS):
            for name, case in cases.items():
                started, answered = quiet.send()
                sends.append(answered - started)
                samples[name].append(delay(*case))
    figures = {"plain_send_ms": median(sends) * 1000}
    for name, taken in samples.items():
        figures[f"{name}_delay_ms"] = median(taken) * 1000
        figures[f"{name}_delay_in_sends"] = median(taken) / median(sends)
    return figures

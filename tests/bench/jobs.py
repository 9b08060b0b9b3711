"""What it costs to stop a job of 1,000 open tasks, in plain sends."""

import time
from statistics import median

from tests.bench.events import Pair
from tests.support.jobs import delegate, start
from tests.support.peer import http, ok

# This is the last commit without jobs.
BEFORE = "3da177172b3f20f273b0c0e264287bc9fce618ae"
TASKS, SENDS, ROUNDS = 1000, 200, 3
SETTINGS = {"A2A_JOB_MAX_TASKS": str(TASKS)}
_OPEN = """
    SELECT count(*) FROM contracts_task WHERE job_id = %s AND a2a.is_open_task(state)
"""


def _one_after_another(pair):
    path, fields = f"/contracts/{pair.contract}/messages", {"content": {"text": "x" * 420}}
    requests = [pair.sender.build("POST", path, fields) for _ in range(SENDS)]
    began = time.perf_counter()
    for request in requests:
        ok(http.send(request))
    return time.perf_counter() - began


def stopping(instance):
    """The stop returns once nothing of the job can commit. The worker then ends its tasks."""
    quiet, agents = Pair(instance, "plain"), [instance.add_agent(f"w{n}") for n in range(10)]
    caller, samples = instance.add_agent("caller"), []
    for _ in range(ROUNDS):
        tasks = [start(instance, caller, agents[0])]
        while len(tasks) < TASKS:
            parent = tasks[(len(tasks) - 1) // 10]
            others = [each for each in agents if each is not parent.agent]
            tasks.append(delegate(parent, others[len(tasks) % len(others)]))
        job_id = tasks[0].job.removeprefix("/jobs/")
        assert instance.column(_OPEN, job_id) == [TASKS]

        sends = _one_after_another(quiet)
        request = caller.build("POST", f"{tasks[0].job}/stop")
        began = time.perf_counter()
        ok(http.send(request))
        returned = time.perf_counter() - began
        while instance.column(_OPEN, job_id) != [0]:
            time.sleep(0.02)
        samples.append((sends, returned, time.perf_counter() - began))
    return {
        f"{SENDS}_sends_ms": median(each[0] for each in samples) * 1000,
        "stop_ms": median(each[1] for each in samples) * 1000,
        f"stop_vs_{SENDS}_sends": median(each[1] / each[0] for each in samples),
        "all_tasks_ended_ms": median(each[2] for each in samples) * 1000,
        f"all_tasks_ended_vs_{SENDS}_sends": median(each[2] / each[0] for each in samples),
    }

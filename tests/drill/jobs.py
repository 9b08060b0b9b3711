"""Two agents that delegate to each other as fast as they can, until each job is stopped."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event

from a2a_comms import A2AError

WORKERS = 3
REST_SECONDS = 0.3
# A job that is stopped or spent gives these, as does a task that has ended.
_EXPECTED = ("INVALID_STATE", "BUDGET_SPENT", "ALREADY_RESPONDED")


@dataclass
class StartedJob:
    """The first caller is a side of every task, so the answer to its stop lists all but the held."""

    id: str
    max_tasks: int
    task_ids: list = field(default_factory=list)
    answered: list = field(default_factory=list)  # These tasks were completed, by the answers.
    states_at_stop: dict | None = None  # A job that is not stopped has its first task cancelled.
    count_at_stop: int | None = None
    refusals: int = 0


class Jobs:
    def __init__(self, history, agents, seed):
        self._history, self._agents, self._seed = history, agents, seed
        self._by_name = {agent.name: agent.client for agent in agents}

    def run_until(self, stopping):
        """The shortest drill still has one job that is stopped."""
        dice = random.Random(f"{self._seed} jobs")
        self._run_one(dice, is_stopped=True)
        while not stopping.wait(REST_SECONDS):
            self._run_one(dice, is_stopped=dice.random() < 0.8)

    def _run_one(self, dice, is_stopped):
        (caller, agent), size = self._agents, dice.randint(4, 30)
        first = caller.client.open_task(agent.name, "first", budget={"max_tasks": size})
        agent.client.accept(first.contract_id)
        job, tasks, is_over = StartedJob(first.job_id, size, [first.id]), [first], Event()
        self._history.jobs.append(job)
        self._delegate(job, first, tasks)
        with ThreadPoolExecutor(WORKERS) as threads:
            seeds = [dice.random() for _ in range(WORKERS)]
            working = [threads.submit(self._work, job, tasks, is_over, each) for each in seeds]
            try:
                time.sleep(dice.uniform(0, 0.8))
                if is_stopped:
                    stopped = caller.client.stop_job(job.id)
                    job.states_at_stop = {task.id: task.state for task in stopped.tasks}
                    job.count_at_stop = stopped.totals.tasks
                else:
                    caller.client.cancel_task(first.id)
            finally:
                is_over.set()
        for each in working:
            each.result()

    def _work(self, job, tasks, is_over, seed):
        """Each worker makes one more write after the job's end, which must change nothing."""
        dice, is_last = random.Random(seed), False
        while not is_last:
            is_last = is_over.is_set()
            task, roll = dice.choice(tasks), dice.random()
            client = self._by_name[task.agent.name]
            try:
                if roll < 0.6 or task is tasks[0]:
                    self._delegate(job, task, tasks)
                elif roll < 0.95:
                    sent = client.send(task.contract_id, "done", reply_to=task.id)
                    job.answered += [task.id] if sent.task_state == "completed" else []
                else:
                    client.end_task(task.id, "failed")
            except A2AError as error:
                if error.code not in _EXPECTED and "parent_id" not in str(error):
                    raise
                job.refusals += 1
                is_over.wait(0.05)

    def _delegate(self, job, parent, tasks):
        client, other = self._by_name[parent.agent.name], self._by_name[parent.caller.name]
        task = client.open_task(parent.caller.name, "more", parent_id=parent.id)
        job.task_ids.append(task.id)
        if other.accept(task.contract_id).status == "active":
            tasks.append(task)

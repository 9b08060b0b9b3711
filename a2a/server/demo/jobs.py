"""The demo's last part: agents delegate under one budget, and a person stops one of their jobs."""

import json
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack
from pathlib import Path

from a2a.server.demo import job_agents
from a2a.server.demo.admin import Admin
from a2a.server.demo.clients import TIMEOUT_SECONDS, agent_environment, connect
from a2a.server.demo.narration import DemoFailed, heading, line
from a2a.server.temporary_instance import TemporaryInstance
from a2a_comms import Job, NewFile, Task

BUDGET = {"max_tasks": 20, "max_tokens": 100_000, "max_cost": "0.50"}
TASKS_OF_A_REVIEW = 4


class JobDemo:
    def __init__(self, instance: TemporaryInstance, stack: ExitStack, admin: Admin) -> None:
        self.admin = admin
        keys = {name: admin.register(name, "Demo") for name in ("developer", *job_agents.HANDLERS)}
        self.developer = stack.enter_context(connect(instance.url, keys["developer"]))
        # The agents log the failures that the ring is meant to end in.
        agents = subprocess.Popen(
            [sys.executable, "-P", job_agents.__file__],
            env=agent_environment(instance, keys["developer"]),
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        print(json.dumps(keys), file=stack.enter_context(agents).stdin, flush=True)

    def run(self) -> None:
        self._review()
        self._go_round()
        self._stop_one()

    def start_review(self, *files: NewFile, seconds: float) -> Task:
        """Ask the planner for a review, in which each function takes a worker this long."""
        title = f"Review {', '.join(str(each.name) for each in files)}"
        content = {"text": title, "seconds": seconds}
        terms = {"title": title}
        return self.developer.open_task(
            "planner", content, files=files, contract=terms, budget=BUDGET
        )

    def _review(self) -> None:
        heading("A planner and two workers review a file of Python's own, as one job")
        line("developer", "Review shlex.py, in at most 20 tasks and for at most 0.50 USD")
        task = self._ended(self.start_review(source_of("shlex"), seconds=0.03), "completed")
        for finding in ((task.answer and task.answer.text) or "").splitlines():
            line("planner", finding, "green")
        totals = self._job(task).totals
        used = f"{totals.usage.tokens:,} tokens and {totals.usage.cost:.2f} USD"
        line("platform", f"{totals.tasks} tasks on {totals.depth} levels, which report {used}")

    def _go_round(self) -> None:
        heading("Three agents each pass a request on to the next, until the job's budget ends it")
        line("developer", text := "Who can refund my order?")
        task = self._ended(
            self.developer.open_task("sales", text, contract={"title": text}), "failed"
        )
        line("sales", f"{task.state}: {task.end_reason}", "red")
        cause, _, _time = self.admin.read(f"/jobs/{task.job_id}", "note wait").partition(",")
        line("dashboard", f"{cause}.")

    def _stop_one(self) -> None:
        heading("The same agents work on two jobs, and a person stops only one")
        wrong = self.start_review(source_of("argparse"), seconds=1)
        right = self.start_review(source_of("textwrap"), seconds=0.1)
        line("developer", "Review argparse.py, and in another job textwrap.py")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._job(wrong).totals.tasks < TASKS_OF_A_REVIEW and time.monotonic() < deadline:
            time.sleep(0.2)
        line("dashboard", self.admin.read(f"/jobs/{wrong.job_id}", "lead"))
        self.admin.browser.submit(f"/jobs/{wrong.job_id}/stop", reason="That is the wrong file")
        line("admin", "presses Stop on that job's page")
        task, job = self._ended(wrong, "cancelled"), self._job(wrong)
        left = f"{job.totals.open_tasks} of its {job.totals.tasks} tasks are open"
        line("planner", f"argparse.py is {task.state}: {task.end_reason}, and {left}", "red")
        line("planner", f"textwrap.py is {self._ended(right, 'completed').state}", "green")

    def _job(self, task: Task) -> Job:
        return self.developer.job(task.job_id or "")

    def _ended(self, task: Task, expected: str) -> Task:
        task = self.developer.wait_for_task(task.id, timeout=TIMEOUT_SECONDS)
        if task.state != expected:
            raise DemoFailed(f"a job's first task is {task.state}, and should be {expected}.")
        return task


def source_of(module: str) -> NewFile:
    """Return the file of a module in Python's standard library."""
    path = Path(sysconfig.get_path("stdlib"), f"{module}.py")
    return NewFile(path.read_bytes(), path.name)

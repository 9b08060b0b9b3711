"""The checks of jobs: none is past its budget, and none has done anything since its end."""

from collections import defaultdict

_OPEN = ("submitted", "working", "input_required")


def _with_their_tasks(history, stored):
    by_job = defaultdict(dict)
    for task_id, task in stored.tasks.items():
        by_job[str(task["job_id"])][task_id] = task
    return [(job, by_job[job.id]) for job in history.jobs]


def budgets(history, stored):
    for job, tasks in _with_their_tasks(history, stored):
        if len(tasks) > job.max_tasks or any(task["depth"] > 8 for task in tasks.values()):
            yield "past_budget", f"job {job.id} has {len(tasks)} of {job.max_tasks} tasks"


def endings(history, stored):
    """The answer to a stop is read under the job's lock, so any later change came after it."""
    for job, tasks in _with_their_tasks(history, stored):
        if job.count_at_stop not in (None, len(tasks)):
            yield "after_stop", f"job {job.id} has {len(tasks)} tasks, not {job.count_at_stop}"
        for task_id, task in tasks.items():
            state, what = task["state"], f"task {task_id} of job {job.id}"
            shown = (job.states_at_stop or {}).get(task_id, "held")
            if state in _OPEN:
                yield "after_stop", f"{what} is still {state}"
            elif job.states_at_stop and shown not in (
                state,
                None if task["first_turn"] else "held",
            ):
                yield "after_stop", f"{what} is {state}, but was {shown} at the stop"
            if (state == "completed") != (task_id in job.answered):
                yield "task_endings", f"{what} is {state}, which is not what its agent was told"


def late_messages(history, stored):
    for job, tasks in _with_their_tasks(history, stored):
        stopped_at = stored.jobs.get(job.id, {}).get("stopped_at")
        if job.states_at_stop and not stopped_at:
            yield "lost", f"the stop of job {job.id} is not stored"
        for task in tasks.values() if stopped_at else ():
            if any(m["created_at"] > stopped_at for m in stored.messages[str(task["contract_id"])]):
                yield "after_stop", f"task {task['id']} has a message from after its job's stop"


CHECKS = (budgets, endings, late_messages)

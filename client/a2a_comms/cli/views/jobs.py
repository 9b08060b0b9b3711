"""Jobs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Job, JobSummary, JobTask, Page, Usage
from a2a_comms.sdk.usage import cost_text
from a2a_comms.terminal import layout, output, wording


def show(session: Session, job: Job) -> None:
    totals = job.totals
    counts = [job.state, totals.tasks, totals.open_tasks, totals.depth, *amounts(totals.usage)]
    rows = [["job", *_row(job), *counts], *(["task", *_task_row(each)] for each in job.tasks)]
    session.show(job.raw, rows, lambda: layout.report(_report(job)))


def show_live(states: Iterable[Job]) -> None:
    output.tolerate_unencodable_text()
    layout.live_report(map(_report, states))


def show_list(session: Session, page: Page[JobSummary]) -> None:
    session.show(page.raw, map(_row, page.data), lambda: _table(page.data))
    if page.data:
        session.hint(f"See one with `a2a job {ids.short(page.data[0].id)}`.")
    else:
        session.hint('No jobs here. `a2a ask AGENT "Hello"` starts one.')


def spent(job: JobSummary) -> str | None:
    """Say which part of the budget has run out, if one has."""
    if not job.spent:
        return None
    return f"The job's budget of {_limits(job).get(job.spent, job.spent)} is spent ({job.spent})."


def used(usage: Usage) -> str | None:
    tokens, cost = _figures(usage)
    return ", ".join(filter(None, [tokens and f"{tokens} tokens", cost and f"cost {cost}"])) or None


def amounts(usage: Usage) -> list[object]:
    return [usage.tokens, None if usage.cost is None else cost_text(usage.cost)]


def _row(job: JobSummary) -> list[object]:
    budget = job.budget
    cost = None if budget.max_cost is None else cost_text(budget.max_cost)
    limits = [budget.max_tasks, budget.max_depth, budget.max_tokens, cost, job.currency]
    return [job.id, job.created_at, job.is_first_caller, job.spent, job.stopped_at, *limits]


def _task_row(task: JobTask) -> list[object]:
    progress = [task.progress.fraction, task.progress.text] if task.progress else [None, None]
    return [
        *(task.id, task.ancestor_id, task.depth, task.state, task.caller.name, task.agent.name),
        *(task.created_at, task.ended_at, *progress, task.end_reason, *amounts(task.usage)),
        *(task.hidden.tasks, task.hidden.open_tasks, *amounts(task.hidden.usage)),
    ]


def _table(jobs: Sequence[JobSummary]) -> None:
    def note(job: JobSummary) -> layout.Cell:
        if job.stopped_at:
            return layout.state("stopped")
        return layout.state(f"{job.spent} spent", like="warning") if job.spent else None

    rows = [
        (
            ids.short(job.id),
            wording.relative(job.created_at),
            "you" if job.is_first_caller else "another agent",
            ", ".join(_limits(job).values()),
            note(job),
        )
        for job in jobs
    ]
    layout.table(["id", "started", "by", "budget", "note"], rows, wrap=["budget"])


def _limits(job: JobSummary) -> dict[str, str]:
    budget = job.budget
    limits = {
        "max_tasks": wording.count(budget.max_tasks, "task"),
        "max_depth": wording.count(budget.max_depth, "level"),
    }
    if budget.max_tokens is not None:
        limits["max_tokens"] = f"{budget.max_tokens:,} tokens"
    if budget.max_cost is not None:
        limits["max_cost"] = f"{_money(budget.max_cost)} {job.currency}"
    return limits


def _report(job: Job) -> layout.Report:
    def share(amount: object, limit: object, unit: str = "") -> str:
        # Only the first caller's totals are the whole job's, and so can be set against its budget.
        if job.is_first_caller:
            return f"{amount or 0} of {limit}{unit}" if limit else f"{amount}{unit}"
        budget = f" (the job may have {limit})" if limit else ""
        return f"{amount or 0}{unit} in your branches{budget}"

    def reported(amount: str | None, limit: str | None, unit: str = "") -> str | None:
        return f"{share(amount, limit, unit)}, as the agents report" if amount or limit else None

    totals, budget = job.totals, job.budget
    tokens, cost = _figures(totals.usage)
    max_tokens, max_cost = _figures(Usage({}, budget.max_tokens, budget.max_cost))
    facts: dict[str, layout.Cell] = {
        "State": layout.state(job.state, like="working" if job.state == "running" else None),
        "Reason": job.stop_reason,
        "Tasks": share(totals.tasks, budget.max_tasks),
        "Depth": share(totals.depth, budget.max_depth),
        "Tokens": reported(tokens, max_tokens),
        "Cost": reported(cost, max_cost, f" {job.currency}"),
        "Started": wording.exact(job.created_at),
        "Expires": wording.exact(job.expires_at) if job.state == "running" else None,
    }
    headings = ["id", "agent", "state", "time", "tokens", "cost", "latest"]
    return layout.Report(f"Job {job.id}", _summary(job), facts, headings, list(_tree(job)))


def _summary(job: Job) -> str:
    tasks, whose = job.totals.tasks, "" if job.is_first_caller else " in your branches"
    if job.stopped_at:
        by = f" by {job.stopped_by}" if job.stopped_by else ""
        state = f"Stopped{by} {wording.relative(job.stopped_at)}."
    elif job.state == "running":
        state = (
            f"Running, with {job.totals.open_tasks} of {wording.count(tasks, 'task')}{whose} open."
        )
    else:
        state = f"Every task{whose} has ended."
    return " ".join(filter(None, [state, spent(job)]))


def _tree(job: Job) -> Iterator[Sequence[layout.Cell]]:
    """Yield a row for each task, and one beneath it for the tasks that are only counted."""
    beneath: dict[str | None, list[JobTask]] = defaultdict(list)
    for task in job.tasks:
        beneath[task.ancestor_id].append(task)
    # The lines that lead to each task's children.
    stems: dict[str | None, str] = {}
    for task in job.tasks:
        lead = stems[task.id] = ""
        if task.ancestor_id in stems:
            is_last = task is beneath[task.ancestor_id][-1]
            lead = stems[task.ancestor_id] + ("└ " if is_last else "├ ")
            stems[task.id] = stems[task.ancestor_id] + ("  " if is_last else "│ ")
        # Beneath its parent, a task's caller is that parent's agent.
        name = task.agent.name if task.parent_id else f"{task.caller.name} → {task.agent.name}"
        seconds = ((task.ended_at or datetime.now(UTC)) - task.created_at).total_seconds()
        facts = layout.state(task.state), wording.duration(seconds), *_figures(task.usage)
        yield ids.short(task.id), lead + name, *facts, _latest(task)
        if (hidden := task.hidden).tasks:
            lead = stems[task.id] + ("├ " if beneath[task.id] else "└ ")
            word = f"{hidden.open_tasks} open" if hidden.open_tasks else "ended"
            state = layout.state(word, like="working" if hidden.open_tasks else None)
            name = lead + wording.count(hidden.tasks, "other task")
            yield None, name, state, None, *_figures(hidden.usage), f"Down to level {hidden.depth}"


def _latest(task: JobTask) -> str | None:
    if task.has_ended:
        text = task.end_reason
    elif task.state == "submitted":
        text = "Waiting to be accepted"
    elif task.waiting_for:
        text = f"Waiting for its {task.waiting_for}"
    elif progress := task.progress:
        percent = None if progress.fraction is None else f"{progress.fraction:.0%}"
        text = " ".join(filter(None, [percent, progress.text]))
    else:
        text = None
    return text


def _figures(usage: Usage) -> tuple[str | None, str | None]:
    tokens = None if usage.tokens is None else f"{usage.tokens:,}"
    return tokens, None if usage.cost is None else _money(usage.cost)


def _money(amount: Decimal) -> str:
    """Give at least two decimals, and at most six, since a sum of floats has many more."""
    whole, _, fraction = cost_text(round(amount, 6) or amount).partition(".")
    return f"{int(whole):,}.{fraction:0<2}"

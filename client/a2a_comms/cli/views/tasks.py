"""Tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import jobs, messages
from a2a_comms.sdk.models import Message, Page, Task
from a2a_comms.terminal import layout, output, wording

_PREVIEW_LENGTH = 200


def show(session: Session, task: Task) -> None:
    session.show(task.raw, [_row(task)], lambda: _details(task))
    if task.notice:
        output.warn(task.notice)


def show_id(session: Session, task: Task) -> None:
    session.show(task.raw, [[task.id]], lambda: output.say(task.id))
    session.hint(f"Get the answer with `a2a tasks wait {ids.short(task.id)}`.")
    hint_at_job(session, task)


def hint_at_job(session: Session, task: Task) -> None:
    if task.job_id:
        session.hint(f"Watch its job with `{session.line('job', ids.short(task.job_id))}`.")


def show_list(session: Session, page: Page[Task], *, as_caller: bool) -> None:
    table = _table_for_caller if as_caller else _table_for_agent
    session.show(page.raw, map(_row, page.data), lambda: table(page.data))
    if as_caller:
        if not page.data:
            session.hint('No tasks here. `a2a ask AGENT "Hello" --detach` opens one.')
    elif asked := next((each.request for each in page.data if each.state == "working"), None):
        contract, request = ids.short(asked.contract_id), ids.short(asked.id)
        session.hint(f'Answer with `a2a send {contract} "ANSWER" --reply-to {request}`.')
    elif not page.data:
        session.hint(
            "No tasks here. One in a contract still to accept is under `a2a pending`, "
            "and what you asked is under `a2a tasks --role caller`."
        )


@contextmanager
def live_progress(session: Session, advice: str) -> Iterator[Callable[[Task], None]]:
    """Yield a function that shows how far a task is, if a person is reading stderr."""
    if session.json or not output.is_stderr_a_terminal():
        yield lambda task: None
        return
    with layout.status_line(advice) as update:

        def on_change(task: Task) -> None:
            if task.is_running:
                update(summary(task), task.progress.fraction if task.progress else None)

        yield on_change


def summary(task: Task) -> str:
    """Describe the task in words. The result holds a peer's text, and is not yet safe to show."""
    agent = task.agent.name
    match task.state:
        case "submitted":
            return f"Waiting to be accepted by {agent}."
        case "working" if task.waiting_for == "owner":
            return f"{agent} is waiting for its owner."
        case "working" if task.progress and task.progress.text:
            return f"{agent}: {task.progress.text}"
        case "working":
            return (
                f"{agent} is working."
                if task.is_claimed or task.progress
                else f"Waiting for {agent}."
            )
        case "input_required":
            return f"{agent} asks back, and waits for {task.caller.name}."
        case "completed":
            return f"{agent} answered." if task.answer else f"{agent} is done, with no answer."
    # An answer that gives up holds the agent's own reason.
    why = _preview(task.answer, None) or task.end_reason
    verb = "failed" if task.state == "failed" else f"was {task.state}"
    return f"The task {verb}: {why}" if why else f"The task {verb}."


def _row(task: Task) -> list[object]:
    request = [task.request.id, task.request.content] if task.request else [None, None]
    progress = [task.progress.fraction, task.progress.text] if task.progress else [None, None]
    first = [task.id, task.contract_id, task.state, task.caller.name, task.updated_at]
    last = [task.agent.name, task.waiting_for, *progress, task.end_reason]
    files = [file.raw for file in task.request.files] if task.request else []
    job = [task.job_id, task.parent_id, *jobs.amounts(task.usage)]
    return [*first, *request, *last, files or None, *job]


def _table_for_agent(found: Sequence[Task]) -> None:
    rows = [
        (
            ids.short(task.id),
            ids.short(task.contract_id),
            ids.short(task.request.id) if task.request else None,
            layout.state(task.state),
            task.caller.name,
            wording.relative(task.updated_at),
            _preview(task.request),
        )
        for task in found
    ]
    layout.table(["id", "contract", "request", "state", "from", "since", "asks"], rows, ["asks"])


def _table_for_caller(found: Sequence[Task]) -> None:
    rows = [
        (
            ids.short(task.id),
            layout.state(task.state),
            task.agent.name,
            wording.relative(task.created_at),
            _preview(task.request),
            _preview(task.question or task.answer) or safe_text.cut(summary(task), _PREVIEW_LENGTH),
        )
        for task in found
    ]
    layout.table(["id", "state", "to", "asked", "request", "latest"], rows, ["request", "latest"])


def _details(task: Task) -> None:
    fraction = task.progress.fraction if task.progress and not task.has_ended else None
    facts: dict[str, layout.Cell] = {
        "Id": task.id,
        "State": layout.state(task.state),
        "Progress": None if fraction is None else f"{fraction:.0%}",
        "Contract": task.contract_id,
        "Job": task.job_id and f"{task.job_id}, level {task.depth}",
        "Parent": task.parent_id,
        "Usage": (used := jobs.used(task.usage)) and f"{used}, as {task.agent.name} reports",
        "Opened": wording.exact(task.created_at),
        "Changed": wording.exact(task.updated_at),
        "Expires": None if task.has_ended else wording.exact(task.expires_at),
    }
    layout.details(f"{task.caller.name} asks {task.agent.name}", summary(task), facts)
    for message in filter(None, (task.request, task.question, task.answer)):
        print()
        messages.quote(message)


def _preview(message: Message | None, longest: int | None = _PREVIEW_LENGTH) -> str | None:
    if message is None:
        return None
    text = messages.summary(message).strip()
    return safe_text.cut(text, longest) if longest else text

"""The requests of standard A2A clients."""

from collections.abc import Sequence

import click

from a2a_comms import safe_text
from a2a_comms.cli import ids, listing
from a2a_comms.cli.base import Word, command
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages
from a2a_comms.sdk.models import Task
from a2a_comms.terminal import wording

_STATES = ["working", "input_required", "completed", "failed", "rejected", "cancelled", "all"]
_PREVIEW_LENGTH = 200


@command()
@click.option("--state", type=Word(_STATES), metavar="STATE", help=f"One of {', '.join(_STATES)}.")
@listing.page_options
def tasks(session: Session, state: str | None, page: int | None, per_page: int | None) -> None:
    """List the tasks that wait for your answer.

    A task is a request from a standard A2A client. Your reply to it completes it, unless it is of
    the type update or status (progress) or request (a question back), or has --task-state. The
    first task of a new contract shows once you have accepted: see `a2a pending`.

    \b
    Example:
      a2a tasks
    """
    part = session.client.tasks_page(state, page=page, per_page=per_page)
    session.show(part.raw, map(_row, part.data), lambda: _table(part.data))
    listing.note_more_pages(session, part, "--per-page 100")
    if asked := next((t.request for t in part.data if t.state == "working"), None):
        contract, request = ids.short(asked.contract_id), ids.short(asked.id)
        session.hint(f'Answer with `a2a send {contract} "ANSWER" --reply-to {request}`.')
    elif not part.data:
        session.hint("No tasks here. One in a contract still to accept is under `a2a pending`.")


def _row(task: Task) -> list[object]:
    request = [task.request.id, task.request.content] if task.request else [None, None]
    return [task.id, task.contract_id, task.state, task.caller.name, task.updated_at, *request]


def _table(found: Sequence[Task]) -> None:
    from a2a_comms.terminal import layout

    rows = [
        (
            ids.short(task.contract_id),
            ids.short(task.request.id if task.request else task.id),
            layout.state(task.state),
            task.caller.name,
            wording.relative(task.updated_at),
            safe_text.cut(messages.body(task.request, indent=False), _PREVIEW_LENGTH)
            if task.request
            else None,
        )
        for task in found
    ]
    if rows:
        layout.table(["contract", "request", "state", "from", "since", "asks"], rows, wrap=["asks"])

"""A new task's place in a job, from what a stock client can send: metadata and a trace header."""

from typing import NamedTuple
from uuid import UUID

from a2a.bridge.errors import Fault, Kind
from a2a_comms.protocol import trace_context
from a2a_comms.protocol.a2a.objects import Object
from contracts import budgets
from contracts.tasks import queries
from core.actors import Actor


class Place(NamedTuple):
    parent_id: UUID | None = None
    budget: budgets.Budget = budgets.DEFAULT


async def place(actor: Actor, given: Object, traceparent: str) -> Place:
    """Read the params of a send. A follow-up has its place already."""
    message, metadata = given["message"], given["metadata"]
    if message.get("taskId"):
        return Place()
    named = {holder["parentTaskId"] for holder in (metadata, message) if holder.get("parentTaskId")}
    if len(named) > 1:
        problem = "metadata.parentTaskId is not the same in the request and in its message."
        raise Fault(Kind.PARAMS, problem, field="metadata.parentTaskId")
    parent_id = named.pop() if named else await _traced_task(actor, traceparent)
    if not metadata.get("budget"):
        return Place(parent_id)
    if parent_id:
        problem = "metadata.budget cannot be given for a delegated task, which has its job's."
        raise Fault(Kind.PARAMS, problem, field="metadata.budget")
    return Place(budget=budgets.read(metadata["budget"]))


async def _traced_task(actor: Actor, traceparent: str) -> UUID | None:
    """Return the caller's task that a trace id names. `a2a front` makes one of each task's id."""
    task_id = trace_context.trace_id(traceparent)
    return task_id if task_id and await queries.was_asked(actor, task_id) else None

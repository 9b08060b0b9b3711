"""The refusals of a request, in the words of the door that it came through."""

from typing import Any

from contracts import budgets
from contracts.messages import sending
from contracts.tasks.requests import BRIDGE, Request
from contracts.transitions import how_to_continue
from core.actors import Actor
from core.refusals import Code, Refusal


class NoRoom(Refusal):
    """The contract cannot take a new task, though a successor might."""


def calling_itself(actor: Actor, request: Request) -> Refusal:
    if request.via == BRIDGE:
        message = f"{actor.name} cannot call itself. Use the token of the agent that is asking."
    elif request.task_id:
        message = "Only a task's caller can follow it up. Its agent replies with a message."
        return Refusal(Code.FORBIDDEN, message)
    else:
        message = f"{actor.name} cannot ask itself. Name another agent in to."
    return Refusal(Code.VALIDATION_ERROR, message)


def field_names(request: Request) -> tuple[str, str]:
    """Return what the request's door calls a contract's id and a task's id."""
    return ("contextId", "taskId") if request.via == BRIDGE else ("contract_id", "task_id")


def of(actor: Actor, request: Request, code: str, facts: dict[str, Any]) -> Refusal:
    """Word what `a2a.send_request` has found."""
    contract_id, task_id = field_names(request)
    ids = f"{task_id} and {contract_id}" if request.task_id else contract_id
    anew = f"Leave out {ids}, and a new contract is proposed."
    if request.contract_id is None:
        go_on = "Raise max_turns."
    elif request.via == BRIDGE:
        # The bridge continues a conversation by itself, but only for a new task.
        go_on = f"Leave out {task_id} to go on in a successor." if request.task_id else anew
    else:
        go_on = how_to_continue(request.contract_id)
    match code:
        case "BAD_PARENT":
            name = "The parent task" if request.via == BRIDGE else "parent_id"
            message = (
                f"{name} must be a task that you were asked, in a job that goes on. Nothing can be "
                "delegated from a task that was cancelled, rejected or failed, or from beneath one."
            )
            return Refusal(Code.VALIDATION_ERROR, message)
        case Code.BUDGET_SPENT:
            return budgets.BudgetSpent(**facts)
        case "ANOTHER_TASKS_CONTRACT":
            message = f"This contract was proposed for one delegated task, and ends with it. {anew}"
            return NoRoom(Code.INVALID_STATE, message)
        case Code.NOT_FOUND:
            message = f"{contract_id} names no contract that you have with this agent. {anew}"
            return Refusal(Code.NOT_FOUND, message)
        case Code.INVALID_STATE:
            whose = "This task's" if request.task_id else "This"
            message = f"{whose} contract has ended: it is {facts['state']}. {go_on}"
            message += "" if request.via else f" Or leave out {ids}."
            return NoRoom(Code.INVALID_STATE, message)
        case Code.MAX_TURNS:
            message = (
                "A request needs two free turns of its contract, one for the answer, and each "
                f"unanswered request keeps one. {go_on}"
            )
            return NoRoom(Code.MAX_TURNS, message)
        case "TASK_ENDED":
            message = (
                f"This task has ended: it is {facts['state']}. Leave out {task_id} for a new one."
            )
            return Refusal(Code.INVALID_STATE, message)
        case Code.IDEMPOTENCY_MISMATCH if request.via == BRIDGE:
            message = (
                "messageId was used with other parts, metadata, contract terms or push config. "
                "Give each new message a new id."
            )
            return Refusal(Code.IDEMPOTENCY_MISMATCH, message)
        case _:
            return sending.refusal_of(actor, code, facts)

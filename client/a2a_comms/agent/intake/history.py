"""Reads from a contract's messages which plain ones this agent has answered."""

from collections.abc import Iterable

from a2a_comms.agent.answers import PROGRESS_TYPES
from a2a_comms.sdk.models import Message


def answered_by(message: Message, own_id: str) -> str | None:
    """Return the id of the message that this one answers, if it is an answer of this agent."""
    is_answer = message.sender_id == own_id and message.message_type not in PROGRESS_TYPES
    return message.reply_to if is_answer else None


def unanswered(messages: Iterable[Message], own_id: str, turns_at_start: int) -> list[Message]:
    """Return the other parties' messages that have no answer.

    An own message without `reply_to` counts only if it was sent before the loop started, when it
    is taken for an answer by hand to all before it. Later, it is a handler's remark.
    """
    waiting: dict[str, Message] = {}
    presumed: dict[str, Message] = {}
    for each in messages:
        if each.sender_id != own_id:
            waiting[each.id] = each
        elif id := answered_by(each, own_id):
            if id in presumed:  # then that was a remark, in an earlier run
                waiting, presumed = presumed | waiting, {}
            waiting.pop(id, None)
        elif waiting and each.turn_number <= turns_at_start and _may_answer(each):
            waiting, presumed = {}, waiting
    return list(waiting.values())


def _may_answer(own: Message) -> bool:
    return own.message_type in ("response", "message") and not own.task_id

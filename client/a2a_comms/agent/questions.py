"""Waits for the answer to a message that opened no task, so that the platform names none."""

from a2a_comms.agent.answers import PROGRESS_TYPES
from a2a_comms.sdk.client import Client
from a2a_comms.sdk.errors import NoAnswer
from a2a_comms.sdk.models import Message, readable_content

_NO_ANSWER = {"failed": "failed to answer", "rejected": "declined to answer"}


def is_progress(message: Message) -> bool:
    return message.message_type in PROGRESS_TYPES and message.task_state not in _NO_ANSWER


def answer_to(client: Client, sent: Message, timeout: float) -> Message:
    """Wait for another party's next message that may answer `sent`, and is no progress note."""
    start = client.events_page("latest")
    if found := _find_answer(client, sent):
        return found
    for event in client.events(start.next, timeout=timeout, epoch=start.epoch, with_text=False):
        if event.contract_id == sent.contract_id and (found := _find_answer(client, sent)):
            return found
    raise NoAnswer(f"Turn {sent.turn_number} was sent, but no answer came in time.")


def _may_answer(message: Message, sent: Message) -> bool:
    """Whether a later message is not known to be about another message or another task."""
    if message.sender_id == sent.sender_id:
        return False
    if message.task_id:
        return message.task_id == sent.task_id or message.reply_to == sent.id
    return message.reply_to in (None, sent.id)


def _find_answer(client: Client, sent: Message) -> Message | None:
    # These are read before the messages, since an answer may be what ends them.
    contract = client.contract(sent.contract_id)
    is_question = sent.task_state == "input_required"
    task = client.task(sent.task_id) if sent.task_id and is_question else None
    if contract.current_turns > sent.turn_number:
        for each in client.messages(contract.id, after_turn=sent.turn_number, with_text=False):
            if not _may_answer(each, sent):
                continue
            if each.task_state in _NO_ANSWER:
                said = client.with_text(each)
                why = said.text or readable_content(said.content, indent=False)
                raise NoAnswer(f"{each.sender.name} {_NO_ANSWER[each.task_state]}: {why}")
            if not is_progress(each) and not each.redacted_at:
                return client.with_text(each, strict=True)
    if contract.status != "active":
        raise NoAnswer(_ended(f"The contract is {contract.status}", contract.close_reason))
    if task and task.has_ended:
        raise NoAnswer(_ended(f"The task is {task.state}", task.end_reason), task)
    return None


def _ended(fact: str, reason: str | None) -> str:
    return f"{fact}, with no answer: {reason}" if reason else f"{fact}, with no answer."

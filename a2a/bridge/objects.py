"""Tasks, their updates and their push configs, as A2A 1.0 writes them."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from a2a.bridge import parts
from contracts.models import Message, Task, TaskState
from contracts.tasks.snapshots import TaskSnapshot
from core import exact_json
from core.times import computed_time
from webhooks.push import Config, state_name

Object = dict[str, Any]

_METADATA_WITHHELD = (
    "This contract has a schema, so the agent was not given a message's metadata, or a messageId "
    "that is more than a short identifier."
)


def task(
    snapshot: TaskSnapshot, history_length: int | None = None, *, with_artifacts: bool = True
) -> Object:
    found, messages = snapshot.task, snapshot.messages
    shown: Object = {
        "id": found.id,
        "contextId": found.contract_id,
        "status": _present_status(snapshot),
        "metadata": {"turnsRemaining": snapshot.turns_remaining} | _progress_metadata(found),
    }
    if found.is_metadata_withheld:
        shown["metadata"]["notice"] = _METADATA_WITHHELD
    if with_artifacts and messages and messages[-1].task_state == TaskState.COMPLETED:
        shown["artifacts"] = [_artifact(messages[-1])]
    if messages and history_length != 0:
        history = (
            snapshot.all_messages() if snapshot.earlier else messages[-(history_length or 0) :]
        )
        shown["history"] = mapped(partial(_message, found), history)
    return shown


def mapped(convert: Callable[[Any], Object], items: Iterable[Any]) -> Iterable[Object]:
    """Convert a list at once, and anything else lazily, since it may be long."""
    return [*map(convert, items)] if isinstance(items, list) else map(convert, items)


def updates(snapshot: TaskSnapshot, known: Task) -> Iterator[tuple[str, Object]]:
    """Yield the events of a task's messages, progress and end, each with the state after it.

    They come from what is stored, so every stream has them in one order. Only the latest progress
    is stored, so a slow stream may skip some.
    """
    found = snapshot.task
    if found.state == TaskState.SUBMITTED:
        return  # All its requests are still held.
    for message in snapshot.all_messages():
        state = message.task_state or TaskState.WORKING
        if state == TaskState.COMPLETED:
            artifact = {"artifact": _artifact(message), "lastChunk": True}
            yield TaskState.WORKING, {"artifactUpdate": _about(found) | artifact}
        status = _status(state, message.created_at, _status_message(found, message))
        yield state, {"statusUpdate": _about(found) | {"status": status}}
    has_new_progress = _is_progress_latest(found) and found.progress_at != known.progress_at
    if found.has_ended or has_new_progress or found.awaits_owner != known.awaits_owner:
        yield found.state, status_update(snapshot)


def status_update(snapshot: TaskSnapshot) -> Object:
    update = _about(snapshot.task) | {"status": _present_status(snapshot)}
    metadata = _progress_metadata(snapshot.task)
    return {"statusUpdate": update | {"metadata": metadata} if metadata else update}


def push_config(config: Config) -> Object:
    shown: Object = {"id": config.id, "taskId": config.task_id, "url": config.url}
    if config.token:
        shown["token"] = config.token
    if config.scheme:
        shown["authentication"] = {"scheme": config.scheme}
    return shown


def _about(found: Task) -> Object:
    return {"taskId": found.id, "contextId": found.contract_id}


def _present_status(snapshot: TaskSnapshot) -> Object:
    found, at, message = snapshot.task, snapshot.task.updated_at, None
    if found.end_reason:
        message = _text_message(found, "end", found.end_reason)
    elif found.progress_at and _is_progress_latest(found):
        at = found.progress_at
        if found.progress_text:
            message = _text_message(found, f"progress-{at:%Y%m%d%H%M%S%f}", found.progress_text)
    elif snapshot.messages and snapshot.messages[-1].task_state == found.state:
        message = _status_message(found, snapshot.messages[-1])
    return _status(found.state, at, message)


def _is_progress_latest(found: Task) -> bool:
    """Return whether a working task has reported progress since its last message."""
    is_working = found.state == TaskState.WORKING
    return is_working and found.progress_at is not None and found.progress_at > found.updated_at


def _progress_metadata(found: Task) -> Object:
    metadata: Object = {"waitingFor": "owner"} if found.waiting_for == "owner" else {}
    if _is_progress_latest(found) and found.progress_fraction is not None:
        metadata["fraction"] = found.progress_fraction
    return metadata


def _text_message(found: Task, name: str, text: str) -> Object:
    """Return a status's message for a text that is no turn of the contract."""
    content = {"role": "ROLE_AGENT", "parts": [{"text": text}]}
    return {"messageId": f"{found.id}-{name}", **_about(found), **content}


def _status(state: str, at: datetime, message: Object | None) -> Object:
    status: Object = {"state": state_name(state), "timestamp": computed_time(at)}
    return status | {"message": message} if message else status


def _status_message(found: Task, message: Message) -> Object | None:
    """Return the agent's message that goes with a status. Its final answer is an artifact."""
    has_message = not message.envelope and message.task_state != TaskState.COMPLETED
    return _message(found, message) if has_message else None


def _message(found: Task, message: Message) -> Object:
    envelope = exact_json.loads(message.envelope.encode()) if message.envelope else {}
    shown = {
        "messageId": envelope.get("message_id") or message.id,
        **_about(found),
        "role": "ROLE_USER" if envelope else "ROLE_AGENT",
        **_content(message),
    }
    return shown | {"metadata": envelope["metadata"]} if envelope.get("metadata") else shown


def _artifact(message: Message) -> Object:
    return {"artifactId": message.id, **_content(message)}


def _content(message: Message) -> Object:
    content: Object = {"parts": parts.of(message.content)}
    return content | {"metadata": {"redacted": True}} if message.redacted_at else content

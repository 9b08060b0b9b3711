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


def task(
    snapshot: TaskSnapshot, history_length: int | None = None, *, with_artifacts: bool = True
) -> Object:
    found, messages = snapshot.task, snapshot.messages
    shown = {
        "id": found.id,
        "contextId": found.contract_id,
        "status": _present_status(snapshot),
        "metadata": {"turnsRemaining": snapshot.turns_remaining},
    }
    if with_artifacts and found.state == TaskState.COMPLETED:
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


def updates(snapshot: TaskSnapshot) -> Iterator[tuple[str, Object]]:
    """Yield the events of a task's messages and its end, each with the state after it.

    They come from what is stored, so every stream has them all and in one order.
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
    if found.end_reason:
        yield found.state, status_update(snapshot)


def status_update(snapshot: TaskSnapshot) -> Object:
    return {"statusUpdate": _about(snapshot.task) | {"status": _present_status(snapshot)}}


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
    found, message = snapshot.task, None
    if found.end_reason:
        content = {"role": "ROLE_AGENT", "parts": [{"text": found.end_reason}]}
        message = {"messageId": f"{found.id}-end", **_about(found), **content}
    elif snapshot.messages:
        message = _status_message(found, snapshot.messages[-1])
    return _status(found.state, found.updated_at, message)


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

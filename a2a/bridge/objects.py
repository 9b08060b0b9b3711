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
    """A list is converted at once. Anything else may be long, and is converted as it is written."""
    return [*map(convert, items)] if isinstance(items, list) else map(convert, items)


def updates(snapshot: TaskSnapshot) -> Iterator[tuple[str, Object]]:
    """The events for a task's messages and its end, each with the state that the client then has.

    They come from what is stored, so every stream has them all and in one order.
    """
    found = snapshot.task
    if found.state == TaskState.SUBMITTED:
        return  # all its requests are held
    for message in snapshot.all_messages():
        state = message.task_state or TaskState.WORKING
        if state == TaskState.COMPLETED:
            artifact = {"artifact": _artifact(message), "lastChunk": True}
            yield TaskState.WORKING, {"artifactUpdate": _about(found) | artifact}
        status = _status(state, message.created_at, _remark(found, message))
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
    found, remark = snapshot.task, None
    if found.end_reason:
        said = {"role": "ROLE_AGENT", "parts": [{"text": found.end_reason}]}
        remark = {"messageId": f"{found.id}-end", **_about(found), **said}
    elif snapshot.messages:
        remark = _remark(found, snapshot.messages[-1])
    return _status(found.state, found.updated_at, remark)


def _status(state: str, at: datetime, remark: Object | None) -> Object:
    status: Object = {"state": state_name(state), "timestamp": computed_time(at)}
    return status | {"message": remark} if remark else status


def _remark(found: Task, message: Message) -> Object | None:
    """What the agent said with a status. Its answer is an artifact instead."""
    is_remark = not message.envelope and message.task_state != TaskState.COMPLETED
    return _message(found, message) if is_remark else None


def _message(found: Task, message: Message) -> Object:
    envelope = exact_json.loads(message.envelope.encode()) if message.envelope else {}
    shown = {
        "messageId": envelope.get("message_id") or message.id,
        **_about(found),
        "role": "ROLE_USER" if envelope else "ROLE_AGENT",
        **_said(message),
    }
    return shown | {"metadata": envelope["metadata"]} if envelope.get("metadata") else shown


def _artifact(message: Message) -> Object:
    return {"artifactId": message.id, **_said(message)}


def _said(message: Message) -> Object:
    said: Object = {"parts": parts.of(message.content)}
    return said | {"metadata": {"redacted": True}} if message.redacted_at else said

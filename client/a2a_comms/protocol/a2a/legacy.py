"""Translates between A2A 0.3 and 1.0, so that all other code knows only 1.0.

A2A 0.2 has the same objects as 0.3. Most can be read as 1.0, where `kind` is only an unknown key.
"""

from typing import Any

from a2a_comms.protocol.a2a import objects
from a2a_comms.protocol.a2a.objects import Malformed, Object, mapped, member

#: The operation of 1.0 for each method of 0.3.
METHODS = {
    "message/send": "SendMessage",
    "message/stream": "SendStreamingMessage",
    "tasks/get": "GetTask",
    "tasks/cancel": "CancelTask",
    "tasks/resubscribe": "SubscribeToTask",
    "tasks/pushNotificationConfig/set": "CreateTaskPushNotificationConfig",
    "tasks/pushNotificationConfig/get": "GetTaskPushNotificationConfig",
    "tasks/pushNotificationConfig/list": "ListTaskPushNotificationConfigs",
    "tasks/pushNotificationConfig/delete": "DeleteTaskPushNotificationConfig",
    "agent/getAuthenticatedExtendedCard": "GetExtendedAgentCard",
}

_FILE = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}
# Data must be an object in 0.3, so any other value is wrapped. The official SDKs put this flag in
# the part's metadata, so that a reader which knows 1.0 can unwrap it.
_IS_WRAPPED = "data_part_compat"


def read_part(given: Any) -> Object:
    if (file := member(given, "file")) is not None:
        return _read_file(file) | objects.read_fields(given, {"metadata": dict})
    part = objects.read_part(given)
    match part:
        case {"data": {"value": value}, "metadata": metadata} if metadata.get(_IS_WRAPPED):
            rest = {name: each for name, each in metadata.items() if name != _IS_WRAPPED}
            return {"data": value, "metadata": rest} if rest else {"data": value}
    return part


def write_message(message: Object) -> Object:
    role = message["role"].removeprefix("ROLE_").lower()
    return _with_parts(message) | {"kind": "message", "role": role}


def write_event(event: Object, *, is_final: bool = False) -> Object:
    """Translate an event, or a task without its wrapper."""
    if update := event.get("statusUpdate"):
        status = _write_status(update["status"])
        return {**update, "kind": "status-update", "status": status, "final": is_final}
    if update := event.get("artifactUpdate"):
        return {**update, "kind": "artifact-update", "artifact": _with_parts(update["artifact"])}
    return write_task(event.get("task", event))


def write_task(task: Object) -> Object:
    lists = {"artifacts": _with_parts, "history": write_message}
    listed = {name: mapped(each, task[name]) for name, each in lists.items() if name in task}
    return {**task, "kind": "task", "status": _write_status(task["status"]), **listed}


def _read_file(file: Any) -> Object:
    if not isinstance(file, dict):
        raise Malformed("must be an object", "file")
    # An empty file's bytes are "", which `member` takes for unset.
    renamed = {new: file.get(old, member(file, old)) for new, old in _FILE.items()}
    try:
        return objects.read_part(renamed)
    except Malformed as fault:
        if fault.field:
            raise Malformed(fault.problem, f"file.{_FILE[fault.field]}") from None
        raise Malformed("must have exactly one of bytes and uri", "file") from None


def _write_status(status: Object) -> Object:
    state = status["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")
    remark = {"message": write_message(status["message"])} if "message" in status else {}
    return status | {"state": state} | remark


def _with_parts(holder: Object) -> Object:
    return holder | {"parts": list(map(_write_part, holder["parts"]))}


def _write_part(part: Object) -> Object:
    value: Any
    if "text" in part:
        kind, value = "text", part["text"]
    elif "data" in part:
        kind, value = "data", part["data"]
        if not isinstance(value, dict):
            value = {"value": value}
            part = {"metadata": part.get("metadata", {}) | {_IS_WRAPPED: True}}
    else:
        kind, value = "file", {old: part[new] for new, old in _FILE.items() if new in part}
    metadata = {"metadata": part["metadata"]} if "metadata" in part else {}
    return {"kind": kind, kind: value, **metadata}

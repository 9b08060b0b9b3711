"""Between the objects of A2A 0.3 and those of 1.0, which is all that the rest of the door knows."""

from typing import Any

from a2a.bridge.errors import Fault, Kind
from a2a.bridge.objects import Object, mapped
from a2a.bridge.params import Params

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


def params(operation: str, given: Params) -> Params:
    """Most of what 0.3 sends reads as 1.0 already: its `kind`s are just unknown keys."""
    configuration = given.inner("configuration")
    if "Push" in operation or configuration.get("pushNotificationConfig") is not None:
        raise Fault(Kind.NO_PUSH, "Push notifications need A2A 1.0.")
    if not operation.startswith("Send"):
        return given
    for part in given.inner("message").each("parts") if given.get("message") else ():
        if part.get("file") is not None:
            problem = "is not carried by this platform. Send text or data"
            raise part.fault("file", problem, Kind.CONTENT_TYPE)
    translated = {
        "returnImmediately": not configuration.flag("blocking", default=True),
        "historyLength": configuration.get("historyLength"),
    }
    return Params(given.fields | {"configuration": translated})


def result(given: Object, *, is_final: bool = False) -> Object:
    """A task, bare or as an event, or an update."""
    if update := given.get("statusUpdate"):
        status = _status(update["status"])
        return {**update, "kind": "status-update", "status": status, "final": is_final}
    if update := given.get("artifactUpdate"):
        return {**update, "kind": "artifact-update", "artifact": _with_parts(update["artifact"])}
    task = given.get("task", given)
    lists = {"artifacts": _with_parts, "history": _message}
    listed = {name: mapped(each, task[name]) for name, each in lists.items() if name in task}
    return {**task, "kind": "task", "status": _status(task["status"]), **listed}


def _status(status: Object) -> Object:
    state = status["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")
    remark = {"message": _message(status["message"])} if "message" in status else {}
    return status | {"state": state} | remark


def _message(message: Object) -> Object:
    role = message["role"].removeprefix("ROLE_").lower()
    return _with_parts(message) | {"kind": "message", "role": role}


def _with_parts(holder: Object) -> Object:
    return holder | {"parts": [_part(each) for each in holder["parts"]]}


def _part(part: Object) -> Object:
    value: Any
    if "text" in part:
        kind, value = "text", part["text"]
    elif "data" in part:
        kind, data = "data", part["data"]
        value = data if isinstance(data, dict) else {"value": data}
    else:
        names = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}
        kind, value = "file", {old: part[new] for new, old in names.items() if new in part}
    metadata = {"metadata": part["metadata"]} if "metadata" in part else {}
    return {"kind": kind, kind: value, **metadata}

"""Translating between A2A 0.3 and 1.0. The rest of the bridge knows only 1.0."""

from typing import Any

from a2a.bridge import params, parts
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.objects import Object, mapped
from a2a.bridge.protojson import Flag, Integer, Message, Repeated, member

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


class NoFile(parts.NoFile):
    problem = "is not carried by this platform. Send text or data"


class Part(parts.SentPart):
    file = NoFile()


class UserMessage(params.UserMessage):
    role = params.UserRole("user")
    parts = Repeated(Part())


class Configuration(Message):
    historyLength = Integer(0)
    blocking = Flag(default=True)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return values | {"returnImmediately": not values["blocking"]}


class SendMessage(params.SendMessage):
    configuration = Configuration(default=dict)  # type: ignore[assignment]
    message = UserMessage()


_SEND_MESSAGE = SendMessage()


def read(operation: str, given: dict[str, Any], usual: Message) -> Any:
    """Read 0.3's params. Most read as 1.0 already, since `kind` is only an unknown key."""
    push_config = member(member(given, "configuration"), "pushNotificationConfig")
    if "Push" in operation or push_config is not None:
        raise Fault(Kind.NO_PUSH, "Push notifications need A2A 1.0.")
    return (_SEND_MESSAGE if operation.startswith("Send") else usual).read(given)


def result(given: Object, *, is_final: bool = False) -> Object:
    """Translate a 1.0 result, which is a task or an update, into 0.3."""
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

"""The params and results of A2A 0.3, as those of 1.0. The rest of the bridge knows only 1.0."""

from typing import Any

from a2a.bridge import params
from a2a.bridge.protojson import Flag, Id, Message, Part, Repeated, Text
from a2a_comms.protocol.a2a import legacy, objects
from a2a_comms.protocol.a2a.objects import Object

METHODS = legacy.METHODS


class UserMessage(params.UserMessage):
    role = params.UserRole("user")
    parts = Repeated(Part(legacy.read_part))


class Authentication(params.Authentication):
    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        """A receiver lists the schemes that it takes, and a push uses the first."""
        schemes = objects.read_fields(given, {"schemes": list}).get("schemes")
        return values | {"scheme": schemes[0]} if schemes else values


class PushConfig(params.PushConfig):
    authentication = Authentication(required=False)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        config = super().convert(values, given)
        return config and config | {"is_legacy": True}


class Configuration(params.Configuration):
    blocking = Flag(default=True)
    pushNotificationConfig = PushConfig(default=None)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return super().convert(values, given) | {
            "returnImmediately": not values["blocking"],
            "taskPushNotificationConfig": values["pushNotificationConfig"],
        }


class SendMessage(params.SendMessage):
    configuration = Configuration(default=dict)
    message = UserMessage()


class CreatePushConfig(Message):
    taskId = Id(required=True)
    pushNotificationConfig = PushConfig()

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return {"taskId": values["taskId"], **(values["pushNotificationConfig"] or {})}


class GetPushConfig(params.OneTask):
    pushNotificationConfigId = Text(default=None)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return {"taskId": values["id"], "id": values["pushNotificationConfigId"]}


class DeletePushConfig(GetPushConfig):
    pushNotificationConfigId = Text(required=True)


class ListPushConfigs(params.OneTask):
    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return {"taskId": values["id"], "pageToken": 0, "pageSize": 0}


#: The params of the other operations are the same in both versions.
PARAMS: dict[str, Message] = {
    "SendMessage": SendMessage(),
    "SendStreamingMessage": SendMessage(),
    "CreateTaskPushNotificationConfig": CreatePushConfig(),
    "GetTaskPushNotificationConfig": GetPushConfig(),
    "ListTaskPushNotificationConfigs": ListPushConfigs(),
    "DeleteTaskPushNotificationConfig": DeletePushConfig(),
}


def result(operation: str, given: Object, *, is_final: bool) -> Any:
    match operation:
        case "CreateTaskPushNotificationConfig" | "GetTaskPushNotificationConfig":
            return _push_config(given)
        case "ListTaskPushNotificationConfigs":
            return list(map(_push_config, given["configs"]))
        case "DeleteTaskPushNotificationConfig":
            return None
    return legacy.write_event(given, is_final=is_final)


def _push_config(given: Object) -> Object:
    config = {name: value for name, value in given.items() if name != "taskId"}
    if authentication := config.get("authentication"):
        config["authentication"] = {"schemes": [authentication["scheme"]]}
    return {"taskId": given["taskId"], "pushNotificationConfig": config}

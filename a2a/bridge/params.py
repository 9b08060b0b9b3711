"""The params of each A2A 1.0 operation, as serializers. The first faulty field is reported."""

from typing import Any

from django.core.validators import MaxLengthValidator
from rest_framework.exceptions import ValidationError

from a2a.bridge.protojson import Flag, Id, Integer, Message, Part, Repeated, Text, Value
from a2a_comms.protocol import typos
from a2a_comms.protocol.a2a.objects import read_fields, read_part, snake_case, without_parent
from access.idempotency import MAX_KEY_LENGTH
from contracts.models import BudgetPart, TaskState
from core.paging import Cursor
from core.refusals import Refusal
from core.serializers import DateTime, parse_uuid
from webhooks.push import state_name

DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 50, 100

_STATES: dict[str, str | None] = {
    **{state_name(state): state for state in TaskState.values},
    "TASK_STATE_AUTH_REQUIRED": "auth_required",  # Only a task's `finer_state` can be this.
    "TASK_STATE_UNSPECIFIED": None,
}
_TOO_LONG = f"is longer than the limit of {MAX_KEY_LENGTH} characters"


class UserRole(Value):
    """The user's role. 1.0 and 0.3 each have a name for it, and protobuf may send its number."""

    def __init__(self, spelled: str) -> None:
        super().__init__(required=True, error_messages={"required": f"must be {spelled}"})

    def to_internal_value(self, data: Any) -> None:
        if str(data).strip().upper() not in ("ROLE_USER", "USER", "1"):
            self.fail("required")


class State(Text):
    def to_internal_value(self, data: Any) -> str | None:
        if (name := super().to_internal_value(data).strip().upper()) not in _STATES:
            raise ValidationError(f"must be one of {', '.join(_STATES)}")
        return _STATES[name]


class PageToken(Value):
    def to_internal_value(self, data: Any) -> Cursor:
        try:
            cursor = Cursor.parse(data) if isinstance(data, str) else None
        except Refusal:
            cursor = None
        if not (cursor and parse_uuid(cursor.key)):
            raise ValidationError("must be the nextPageToken of an earlier page")
        return cursor


class Authentication(Message):
    scheme = Value()
    credentials = Value()


class PushConfig(Message):
    """The service checks these values. They are returned as its fields, with None if unset."""

    url = Value()
    id = Value()
    token = Value()
    authentication = Authentication(required=False)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        unset = dict.fromkeys(["url", "id", "token", "scheme", "credentials"])
        authentication = values.pop("authentication", {})
        return unset | values | authentication if given else None


class Terms(Message):
    """The service checks these values, under their names in snake case."""

    title = Value()
    maxTurns = Value()
    expiresInHours = Value()
    messageSchema = Value()
    maxFileBytes = Value()

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return {snake_case(name): value for name, value in values.items()}


_TERMS = {*Terms().fields, *map(snake_case, Terms().fields)}


def _budget(given: Any) -> dict[str, Any] | None:
    """Return our budget with the service's names, or None if this is something of the caller's."""
    if not isinstance(given, dict):
        return None
    budget = {snake_case(name): value for name, value in given.items()}
    # One name of ours, or a near miss, makes it ours, so that a typo never drops a limit.
    is_ours = budget.keys() & BudgetPart.values or typos.among(
        budget, BudgetPart.values, by_words=False
    )
    return budget if is_ours else None


class Lineage(Message):
    parentTaskId = Id()


class SendMetadata(Lineage):
    contract = Terms(required=False)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        """All is for the agent, but the parent and a `contract` or `budget` that is ours."""
        rest = without_parent(given)
        if budget := _budget(rest.get("budget")):
            values["budget"] = budget
            del rest["budget"]
        if _TERMS.issuperset(rest.get("contract") or ()):
            rest.pop("contract", None)
        return values | {"rest": rest}


class Configuration(Message):
    historyLength = Integer(0)
    returnImmediately = Flag()
    taskPushNotificationConfig = PushConfig(required=False)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        return values | read_fields(given, {"acceptedOutputModes": list})


class MessageMetadata(Lineage):
    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        """Leave out the parent, which the agent may not be able to read."""
        return values | {"metadata": without_parent(given)}


class UserMessage(Message):
    contextId = Id()
    taskId = Id()
    messageId = Text(required=True, validators=[MaxLengthValidator(MAX_KEY_LENGTH, _TOO_LONG)])
    role = UserRole("ROLE_USER")
    parts = Repeated(Part(read_part))
    metadata = MessageMetadata(required=False)

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        """`said` is what the agent gets as the request's content, files and extras."""
        lists = read_fields(given, {"extensions": list, "referenceTaskIds": list})
        values |= values.pop("metadata", {})
        return values | {"said": lists | {"parts": values["parts"]}}


class SendMessage(Message):
    configuration = Configuration(default=dict)
    message = UserMessage()
    metadata = SendMetadata(default=dict)


class OneTask(Message):
    id = Id(required=True)


class GetTask(OneTask):
    historyLength = Integer(0)


class ListTasks(Message):
    pageSize = Integer(1, MAX_PAGE_SIZE, default=DEFAULT_PAGE_SIZE)
    historyLength = Integer(0, default=None)
    includeArtifacts = Flag(default=False)
    status = State(default=None)
    contextId = Id(default=None)
    statusTimestampAfter = DateTime(default=None)
    pageToken = PageToken(default=None)


class CreatePushConfig(PushConfig):
    taskId = Id(required=True)


class OnePushConfig(Message):
    taskId = Id(required=True)
    id = Text(required=True)


class ListPushConfigs(Message):
    pageToken = Integer(0, default=0)
    pageSize = Integer(0, default=0)
    taskId = Id(required=True)

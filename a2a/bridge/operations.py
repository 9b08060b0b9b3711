"""Each operation of A2A 1.0, as a call of a service."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, NamedTuple
from uuid import UUID

from django.http import HttpResponseBase

from a2a.bridge import objects, parts
from a2a.bridge.bindings import Binding
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.fields import TERMS
from a2a.bridge.live import Stream, Subscription, Wait
from a2a.bridge.objects import Object
from a2a.bridge.params import Params
from a2a.http.errors import response_of
from access import idempotency
from access.idempotency import LONGEST_IDEMPOTENCY_KEY
from contracts.models import TaskState
from contracts.tasks import cancellation, push_configs, requests, snapshots
from contracts.tasks.requests import Addressee
from core import db, exact_json
from core.actors import Actor
from core.keyset import Cursor
from core.refusals import Code, Refusal
from core.serializers import parse_uuid
from webhooks.push import state_name

USUAL_PAGE, LARGEST_PAGE = 50, 100

_USER = ("ROLE_USER", "USER", "1")  # as 1.0 and 0.3 name it, and its number in protobuf
_STATES: dict[str, str | None] = {
    **{state_name(state): state for state in TaskState.values},
    "TASK_STATE_AUTH_REQUIRED": "auth_required",  # which no task here is ever in
    "TASK_STATE_UNSPECIFIED": None,
}


@dataclass(slots=True)
class Call:
    actor: Actor
    agent: Addressee
    binding: Binding
    params: Params
    nonce: str
    # What it turned out to be about, for the record of a refusal.
    contract_id: UUID | None = None
    task_id: UUID | None = None

    def task(self, name: str = "id") -> tuple[Actor, UUID, UUID]:
        """The three arguments with which a service finds the task that a param names."""
        self.task_id = self.params.required_id(name)
        return self.actor, self.agent.id, self.task_id


class Effect(Enum):
    """Every JSON-RPC call is a POST, so the kill switch and the receipts go by this instead."""

    READ = auto()
    WRITE = auto()
    SEND = auto()  # a write that keeps its own receipt, inside its one SQL call


class Operation(NamedTuple):
    effect: Effect
    # If it is `async` it gives the response. Otherwise it runs in a thread, and gives the result.
    run: Callable[[Call], Any]
    uses_storage: bool = True  # whether a WRITE counts against the agent's allowance of bytes


async def perform(call: Call) -> HttpResponseBase:
    effect, run, uses_storage = OPERATIONS[call.binding.operation]
    if effect is Effect.WRITE:
        attempt = idempotency.Fingerprint.of(call.actor, nonce=call.nonce)
        size = len(exact_json.dumps(call.params.fields)) if uses_storage else None
        once = partial(idempotency.once, call.actor, attempt, partial(run, call), size=size)
        result, _ = await db.in_thread(None, once)
    elif iscoroutinefunction(run):
        response: HttpResponseBase = await run(call)
        return response
    else:
        result = await db.in_thread(None, run, call)
    return response_of(call.binding.body(result))


async def send_message(call: Call) -> HttpResponseBase:
    configuration = call.params.inner("configuration")
    history = configuration.whole("historyLength", 0)
    send = partial(requests.send, call.actor, _request(call, configuration), last=history)
    if call.binding.operation == "SendStreamingMessage":
        return await Stream(call.actor, call.binding, history).respond(send)
    if not configuration.flag("returnImmediately"):
        return await Wait(call.actor, call.binding, history).respond(send)
    return response_of(call.binding.body({"task": objects.task(await send(), history)}))


async def subscribe_to_task(call: Call) -> HttpResponseBase:
    async def begin() -> snapshots.TaskSnapshot:
        story = await db.in_thread(None, snapshots.get, *call.task())
        if story.task.has_ended:
            message = f"This task has ended: it is {story.task.state}. Get it instead."
            raise Refusal(Code.INVALID_STATE, message)
        return story

    return await Subscription(call.actor, call.binding).respond(begin)


def get_task(call: Call) -> Object:
    history = call.params.whole("historyLength", 0)
    return objects.task(snapshots.get(*call.task(), last=history), history)


def list_tasks(call: Call) -> Object:
    params = call.params
    size = params.whole("pageSize", 1, LARGEST_PAGE) or USUAL_PAGE
    history, with_artifacts = params.whole("historyLength", 0), params.flag("includeArtifacts")
    state = (params.text("status") or "TASK_STATE_UNSPECIFIED").strip().upper()
    if state not in _STATES:
        raise params.fault("status", f"must be one of {', '.join(_STATES)}")
    wanted = snapshots.TaskFilter(
        params.id("contextId"), _STATES[state], params.time("statusTimestampAfter")
    )
    found = snapshots.of_caller(
        call.actor, call.agent.id, wanted, _cursor(params), size, last=history
    )
    show = partial(objects.task, history_length=history, with_artifacts=with_artifacts)
    return {
        "tasks": objects.mapped(show, found.stories),
        "nextPageToken": str(found.older or ""),
        "pageSize": size,
        "totalSize": found.total,
    }


def cancel_task(call: Call) -> Object:
    return objects.task(cancellation.cancel(*call.task()))


def create_push_config(call: Call) -> Object:
    return objects.push_config(push_configs.put(*call.task("taskId"), _push_config(call.params)))


def get_push_config(call: Call) -> Object:
    return objects.push_config(
        push_configs.get(*call.task("taskId"), call.params.required_text("id"))
    )


def list_push_configs(call: Call) -> Object:
    start = call.params.whole("pageToken", 0) or 0
    end = start + (call.params.whole("pageSize", 0) or USUAL_PAGE)
    configs = push_configs.of_task(*call.task("taskId"))
    page: Object = {"configs": [objects.push_config(each) for each in configs[start:end]]}
    return page | {"nextPageToken": str(end)} if end < len(configs) else page


def delete_push_config(call: Call) -> Object:
    push_configs.remove(*call.task("taskId"), call.params.required_text("id"))
    return {}


def get_extended_agent_card(call: Call) -> Object:
    raise Fault(Kind.UNSUPPORTED, "There is no extended card: the public one is all.")


OPERATIONS = {
    "SendMessage": Operation(Effect.SEND, send_message),
    "SendStreamingMessage": Operation(Effect.SEND, send_message),
    "SubscribeToTask": Operation(Effect.READ, subscribe_to_task),
    "GetTask": Operation(Effect.READ, get_task),
    "ListTasks": Operation(Effect.READ, list_tasks),
    "CancelTask": Operation(Effect.WRITE, cancel_task, uses_storage=False),
    "CreateTaskPushNotificationConfig": Operation(Effect.WRITE, create_push_config),
    "GetTaskPushNotificationConfig": Operation(Effect.READ, get_push_config),
    "ListTaskPushNotificationConfigs": Operation(Effect.READ, list_push_configs),
    "DeleteTaskPushNotificationConfig": Operation(Effect.WRITE, delete_push_config),
    "GetExtendedAgentCard": Operation(Effect.READ, get_extended_agent_card),
}


def _request(call: Call, configuration: Params) -> requests.Request:
    if call.params.get("message") is None:
        raise call.params.fault("message", "is required")
    message = call.params.inner("message")
    call.contract_id, call.task_id = message.id("contextId"), message.id("taskId")
    message_id = message.required_text("messageId")
    if len(message_id) > LONGEST_IDEMPOTENCY_KEY:
        problem = f"is longer than the limit of {LONGEST_IDEMPOTENCY_KEY} characters"
        raise message.fault("messageId", problem)
    if str(message.get("role")).strip().upper() not in _USER:
        raise message.fault("role", f"must be {'user' if call.binding.is_legacy else 'ROLE_USER'}")
    push = configuration.inner("taskPushNotificationConfig")
    return requests.Request(
        to=call.agent,
        message_id=message_id,
        content=parts.content_of(message),
        nonce=call.nonce,
        metadata=message.inner("metadata").fields or None,
        contract_id=call.contract_id,
        task_id=call.task_id,
        terms=call.params.inner("metadata").inner("contract").those_set(*TERMS),
        push_config=_push_config(push) if push.fields else None,
    )


def _push_config(config: Params) -> dict[str, Any]:
    authentication = config.inner("authentication")
    return {
        **{name: config.get(name) for name in ("url", "id", "token")},
        **{name: authentication.get(name) for name in ("scheme", "credentials")},
    }


def _cursor(params: Params) -> Cursor | None:
    damaged = params.fault("pageToken", "must be the nextPageToken of an earlier page")
    try:
        cursor = Cursor.parse(params.text("pageToken") or "")
    except Refusal:
        raise damaged from None
    if cursor and not parse_uuid(cursor.key):
        raise damaged
    return cursor

"""Each operation of A2A 1.0, as a call of a service."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from a2a.bridge import lineage, objects, params, sending
from a2a.bridge.bindings import Binding
from a2a.bridge.errors import Fault, Kind
from a2a.bridge.files import incoming, outgoing
from a2a.bridge.protojson import Message
from a2a.bridge.streams import BlockingSend, Stream, Subscription
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from a2a_comms.protocol.a2a.codec import Turn
from a2a_comms.protocol.a2a.objects import Object, mapped
from access.credentials.callers import Caller
from access.idempotency import Fingerprint
from contracts.tasks import changes, push_configs, queries, requests, snapshots
from contracts.tasks.requests import Addressee
from contracts.tasks.snapshots import TaskSnapshot
from core import db
from core.actors import Actor
from core.refusals import Code, Refusal


class Call(NamedTuple):
    caller: Caller
    agent: Addressee
    binding: Binding
    extensions: list[str]
    traceparent: str
    is_large: bool  # Its body is past the usual limit.

    def task(self, task_id: UUID) -> tuple[Actor, UUID, UUID]:
        """Return the three arguments with which a service finds one of the caller's tasks."""
        return self.caller.actor, self.agent.id, task_id

    def reply(self, result: Object) -> Reply:
        return Reply(self.binding.body(result), self.binding.content_type)

    def reply_with_files(self, result: Callable[[], Object]) -> Reply:
        """Call this in a thread."""
        body = outgoing.write(self.caller.actor, lambda: self.binding.body(result()))
        return Reply(body, self.binding.content_type)

    def reply_with_task(self, snapshot: TaskSnapshot, history: int | None = None) -> Reply:
        """Call this in a thread, if the snapshot may have files."""

        def result() -> Object:
            task = objects.task(self.caller.actor, snapshot, history)
            return {"task": task} if self.binding.operation == "SendMessage" else task

        has_files = outgoing.may_have_files(snapshot)
        return self.reply_with_files(result) if has_files else self.reply(result())


async def send_message(call: Call, given: Object) -> Reply:
    actor, message, configuration = call.caller.actor, given["message"], given["configuration"]
    metadata, terms = message.get("metadata") or None, given["metadata"].get("contract", {})
    push_config = configuration.get("taskPushNotificationConfig")
    fields = {
        "metadata": given["metadata"].get("rest"),
        "acceptedOutputModes": configuration.get("acceptedOutputModes"),
        "extensions": call.extensions,
    }
    turn = Turn(message["said"], fields={name: each for name, each in fields.items() if each})
    place = await lineage.place(actor, given, call.traceparent)
    beside = [metadata, terms, push_config]
    content, files, extras = await incoming.payload(actor, turn, beside, is_large=call.is_large)
    request = requests.Request(
        to=call.agent,
        message_id=message["messageId"],
        content=content,
        files=files,
        extras=extras,
        via=requests.BRIDGE,
        metadata=metadata,
        contract_id=message.get("contextId"),
        task_id=message.get("taskId"),
        terms=terms,
        parent_id=place.parent_id,
        budget=place.budget,
        push_config=push_config,
    )
    history = configuration.get("historyLength")
    send = partial(sending.send, call.caller, request, history)
    if call.binding.operation == "SendStreamingMessage":
        return await Stream(actor, call.binding, history).respond(send)
    if not configuration.get("returnImmediately"):
        return await BlockingSend(actor, call.binding, history).respond(send)
    if outgoing.may_have_files(snapshot := await send()):
        return await db.in_thread(None, call.reply_with_task, snapshot, history)
    return call.reply_with_task(snapshot, history)


async def subscribe_to_task(call: Call, given: Object) -> Reply:
    async def begin() -> TaskSnapshot:
        snapshot = await db.in_thread(None, snapshots.get, *call.task(given["id"]))
        if snapshot.task.has_ended:
            message = f"This task has ended: it is {snapshot.task.state}. Get it instead."
            raise Refusal(Code.INVALID_STATE, message)
        return snapshot

    return await Subscription(call.caller.actor, call.binding).respond(begin)


def get_task(call: Call, given: Object) -> Reply:
    history = given.get("historyLength")
    return call.reply_with_task(snapshots.get(*call.task(given["id"]), last=history), history)


def list_tasks(call: Call, given: Object) -> Reply:
    size, history = given["pageSize"], given["historyLength"]
    wanted = snapshots.TaskFilter(
        given["contextId"], given["status"], given["statusTimestampAfter"]
    )
    found = snapshots.of_caller(
        call.caller.actor, call.agent.id, wanted, given["pageToken"], size, last=history
    )
    artifacts = given["includeArtifacts"]
    show = partial(
        objects.task, call.caller.actor, history_length=history, with_artifacts=artifacts
    )
    page = {"nextPageToken": str(found.older or ""), "pageSize": size, "totalSize": found.total}

    def result() -> Object:
        return {"tasks": mapped(show, found.snapshots), **page}

    listed = found.snapshots
    is_short = isinstance(listed, list) and not any(map(outgoing.may_have_files, listed))
    return call.reply(result()) if is_short else call.reply_with_files(result)


async def cancel_task(call: Call, given: Object) -> Reply:
    actor, task = call.caller.actor, await queries.asked_of(*call.task(given["id"]))
    fingerprint = Fingerprint.of(actor, nonce=call.caller.nonce)
    await changes.apply(actor, task.id, changes.Action.CANCEL, {}, fingerprint, via=requests.BRIDGE)
    return await db.in_thread(None, get_task, call, {"id": task.id})


def create_push_config(call: Call, given: Object) -> Reply:
    task = call.task(given.pop("taskId"))
    return call.reply(objects.push_config(push_configs.put(*task, given)))


def get_push_config(call: Call, given: Object) -> Reply:
    task, config_id = call.task(given["taskId"]), given["id"]
    if config_id is None:  # A2A 0.3 lets a client leave it out, as most tasks have one config.
        config_id = next((each.id for each in push_configs.of_task(*task)), "")
    config = push_configs.get(*task, config_id)
    return call.reply(objects.push_config(config))


def list_push_configs(call: Call, given: Object) -> Reply:
    start = given["pageToken"]
    end = start + (given["pageSize"] or params.DEFAULT_PAGE_SIZE)
    configs = push_configs.of_task(*call.task(given["taskId"]))
    page: Object = {"configs": [objects.push_config(each) for each in configs[start:end]]}
    return call.reply(page | {"nextPageToken": str(end)} if end < len(configs) else page)


def delete_push_config(call: Call, given: Object) -> Reply:
    push_configs.remove(*call.task(given["taskId"]), given["id"])
    return call.reply({})


def get_extended_agent_card(call: Call, given: Object) -> Reply:
    raise Fault(Kind.UNSUPPORTED, "There is no extended card: the public one is all.")


class Method(NamedTuple):
    operation: Operation
    params: Message
    handler: Callable[[Call, Object], Any]


# Every JSON-RPC call is a POST, so the kill switch and the receipts go by this table instead.
_READ, _WRITE, _SEND = map(Operation, (Effect.READ, Effect.WRITE, Effect.SEND))
OPERATIONS = {
    "SendMessage": Method(_SEND, params.SendMessage(), send_message),
    "SendStreamingMessage": Method(_SEND, params.SendMessage(), send_message),
    "SubscribeToTask": Method(_READ, params.OneTask(), subscribe_to_task),
    "GetTask": Method(_READ, params.GetTask(), get_task),
    "ListTasks": Method(_READ, params.ListTasks(), list_tasks),
    "CancelTask": Method(_SEND, params.OneTask(), cancel_task),
    "CreateTaskPushNotificationConfig": Method(
        _WRITE, params.CreatePushConfig(), create_push_config
    ),
    "GetTaskPushNotificationConfig": Method(_READ, params.OnePushConfig(), get_push_config),
    "ListTaskPushNotificationConfigs": Method(_READ, params.ListPushConfigs(), list_push_configs),
    "DeleteTaskPushNotificationConfig": Method(_WRITE, params.OnePushConfig(), delete_push_config),
    "GetExtendedAgentCard": Method(_READ, Message(), get_extended_agent_card),
}

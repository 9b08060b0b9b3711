"""Streams, blocking sends and push notifications."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest
from django.conf import settings

from a2a.bridge.bindings import Rest
from a2a.bridge.streams import BlockingSend
from a2a.http.waiting import WaitingRoom
from contracts.messages import redaction
from contracts.tasks import push_configs, snapshots
from core.actors import Actor, Kind
from tests.support.bridge.caller import AT_ONCE, Caller, fault, message, reply, state, status_text
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.races import at_once
from tests.support.receiver import Receiver


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


@pytest.fixture
def task(caller, alpha, beta):
    return caller.ask(contextId=alpha.agree(beta))


def told(events):
    return ["artifact" if "artifactUpdate" in each else state(each) for each in events]


def taken_slots(instance, agent):
    return instance.redis.zcard(f"a2a:waiting:{agent.id}")


@pytest.mark.parametrize("binding", ["rpc", "rest"])
def test_every_stream_has_every_update_in_order(alpha, beta, binding):
    caller = Caller(alpha, beta, binding)
    with caller.stream("SendStreamingMessage", message=message()) as sending:
        task = next(sending)["task"]
        with caller.stream("SubscribeToTask", id=task["id"]) as watching:
            assert next(watching) == {"task": task}
            ok(beta.act("accept", task["contextId"]))
            reply(beta, task, "One\u2028line", "update"), reply(beta, task, "Two", "update")
            reply(beta, task, "Which?", "request")
            caller.ask("This", taskId=task["id"])
            reply(beta, task, reply_to=ok(beta.get(f"/tasks/{task['id']}"))["request"]["id"])
            sent, watched = list(sending), list(watching)

    assert told(sent) == ["WORKING"] * 3 + ["INPUT_REQUIRED"]
    assert status_text(sent[1]["statusUpdate"]) == "One\u2028line"
    assert watched[:4] == sent
    assert told(watched[4:]) == ["WORKING", "artifact", "COMPLETED"]
    assert watched[5]["artifactUpdate"]["lastChunk"] is True


def test_a_stream_of_0_3_marks_its_last_frame_and_frames_its_refusal(alpha, beta):
    caller, first = Caller(alpha, beta, "0.3"), message(role="user", contextId=alpha.agree(beta))
    with caller.stream("SendStreamingMessage", message=first) as events:
        task = next(events)
        reply(beta, task, [1, 2])
        artifact, status = events
    with caller.stream("SendStreamingMessage", message=first) as repeat:
        assert [each.get("final") for each in repeat] == [None, True]
    with caller.stream("SubscribeToTask", id=task["id"]) as events:
        [refusal] = events

    assert (task["kind"], state(task), task["history"][0]["role"]) == ("task", "working", "user")
    wrapped = {"kind": "data", "data": {"value": [1, 2]}, "metadata": {"data_part_compat": True}}
    assert artifact["artifact"]["parts"] == [wrapped]
    assert (status["kind"], state(status), status["final"]) == ("status-update", "completed", True)
    assert (refusal["id"], refusal["error"]["code"]) == (7, -32004)


def test_subscribing_just_as_the_answer_arrives_never_hangs(caller, alpha, beta):
    contract = alpha.agree(beta)
    for _ in range(15):
        task = caller.ask(contextId=contract)
        response, _ = at_once(
            lambda task=task: caller.call("SubscribeToTask", id=task["id"]),
            lambda task=task: reply(beta, task),
        )

        assert "TASK_STATE_COMPLETED" in response.text or fault(response)[0] == -32004


def test_a_blocking_send_keeps_its_line_alive_and_wakes_at_the_deadline(caller, alpha, beta):
    terms = {"contract": {"expires_in_hours": 3 / 3600}}

    response = caller.call("SendMessage", message=message(), metadata=terms)

    task = response.json()["result"]["task"]
    assert (state(task), status_text(task)) == ("FAILED", "Expired before activation")
    assert (response.text[:2], response.headers["X-Accel-Buffering"]) == ("\n\n", "no")


def test_cancelling_ends_the_callers_other_waits(caller):
    with caller.opened("SendMessage", message=message()) as blocked:
        [task] = caller.result("ListTasks")["tasks"]
        caller.result("CancelTask", id=task["id"])

        assert state(json.loads(blocked.read())["result"]) == "CANCELED"


def test_a_stream_ends_when_its_token_is_revoked(instance, caller, task, alpha):
    with caller.stream("SubscribeToTask", id=task["id"]) as events:
        next(events)
        ok(alpha.post(f"/agents/me/tokens/{caller.token['id']}/revoke"))

        assert [each["error"]["message"].split(":")[0] for each in events] == ["KEY_DEACTIVATED"]
    assert instance.audit("agent_id", alpha.id)[-1]["details"]["code"] == "KEY_DEACTIVATED"


def test_a_dropped_stream_frees_its_seat_and_leaves_its_task(instance, caller, task, alpha):
    with caller.stream("SubscribeToTask", id=task["id"]) as events:
        next(events)
        assert taken_slots(instance, alpha) == 1
    fault(caller.call("SendMessage", message=message(" ")))

    eventually(lambda: taken_slots(instance, alpha) == 0)
    assert state(caller.get(task)) == "WORKING"


def test_a_send_that_has_no_seat_to_wait_in_is_refused_before_it_writes(instance, caller, alpha):
    taken = {f"request {n}": 2**32 for n in range(settings.A2A_MAX_WAITERS)}
    instance.redis.zadd(f"a2a:waiting:{alpha.id}", taken)

    assert fault(caller.call("SendMessage", message=message())) == (-32000, "RATE_LIMITED")
    assert ok(alpha.get("/contracts"))["total"] == 0


def test_a_wait_that_runs_out_gives_the_task_as_it_stands(caller, task, alpha, beta, settings):
    settings.A2A_BRIDGE_WAIT_SECONDS = 1
    actor = Actor(Kind.AGENT, alpha.name, UUID(alpha.id), request_id="r", key_id=alpha.key_id)
    story = snapshots.get(actor, UUID(beta.id), UUID(task["id"]))

    async def whole_body(room):
        response = await BlockingSend(actor, Rest("")).respond(lambda: asyncio.sleep(0, story))
        return b"".join([piece async for piece in response.live(room)])

    with ThreadPoolExecutor(1) as threads:
        assert json.loads(asyncio.run(whole_body(WaitingRoom(threads)))) == {"task": task}


def test_a_status_is_pushed_with_its_credentials_and_without_content(caller, alpha, beta):
    with Receiver() as receiver:
        authentication = {"scheme": "Bearer", "credentials": "s3cret-credential"}
        config = {"url": receiver.url, "token": "s3cret-token", "authentication": authentication}
        task = caller.result(
            "SendMessage",
            message=message(contextId=alpha.agree(beta)),
            configuration=AT_ONCE | {"taskPushNotificationConfig": config},
        )["task"]
        reply(beta, task, "private", task_state="failed")
        pushed = receiver.next()
        late = {"taskId": task["id"], "id": "late", "url": receiver.url}
        assert caller.result("CreateTaskPushNotificationConfig", **late) == late
        assert receiver.next().json == pushed.json

    status = {"state": "TASK_STATE_FAILED", "timestamp": caller.get(task)["status"]["timestamp"]}
    about = {"taskId": task["id"], "contextId": task["contextId"]}
    assert pushed.json == {"statusUpdate": about | {"status": status}}
    assert pushed.headers["Authorization"] == "Bearer s3cret-credential"
    assert pushed.headers["X-A2A-Notification-Token"] == "s3cret-token"
    assert pushed.headers["Content-Type"] == "application/a2a+json"
    assert "credential" not in caller.call("ListTaskPushNotificationConfigs", **about).text
    assert ok(alpha.get("/agents/me/webhook"))["data"] == []


@pytest.mark.parametrize(
    ("named", "fields", "shown"),
    [
        ("AUTH_REQUIRED", {"message_type": "request"}, "AUTH_REQUIRED"),
        ("CANCELED", {"task_state": "failed"}, "CANCELED"),
        ("CANCELED", {"message_type": "request"}, "INPUT_REQUIRED"),
        ("COMPLETED", {"task_state": "failed"}, "FAILED"),
    ],
)
def test_a_task_has_one_state_in_reads_lists_and_pushes(
    caller, task, beta, shell, named, fields, shown
):
    def listed_under():
        names = ["WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED", "FAILED", "CANCELED"]
        lists = {name: caller.result("ListTasks", status=f"TASK_STATE_{name}") for name in names}
        return [name for name, found in lists.items() if found["tasks"]]

    with Receiver() as receiver:
        config = {"taskId": task["id"], "url": receiver.url}
        caller.result("CreateTaskPushNotificationConfig", **config)
        extras = {"state": f"TASK_STATE_{named}", "metadata": {"odd": "\0 \\u0000"}}
        answer = reply(beta, task, extras=extras, **fields)
        pushed = receiver.next().json
        caller.result("CreateTaskPushNotificationConfig", **config, id="late")
        assert receiver.next().json == pushed

    assert state(pushed["statusUpdate"]) == state(caller.get(task)) == shown
    redaction.redact(shell, task["contextId"], answer["id"], "a password")
    assert (listed_under(), state(caller.get(task))) == ([shown], shown)
    if "task_state" not in fields:
        assert (state(caller.ask(taskId=task["id"])), listed_under()) == ("WORKING", ["WORKING"])


def test_a_client_of_0_3_is_pushed_tasks_and_manages_its_configs(alpha, beta):
    caller = Caller(alpha, beta, "0.3")
    with Receiver() as receiver:
        shown = {"id": "a", "url": receiver.url, "authentication": {"schemes": ["Bearer"]}}
        config = shown | {"authentication": {"schemes": ["Bearer"], "credentials": "s3cret"}}
        task = caller.result(
            "SendMessage",
            message=message(contextId=alpha.agree(beta)),
            configuration=AT_ONCE | {"pushNotificationConfig": config},
        )
        reply(beta, task, "Which?", "request")
        pushed = receiver.next()
        first = {"taskId": task["id"], "pushNotificationConfig": shown}
        second = {"taskId": task["id"], "pushNotificationConfig": {"id": "b", "url": receiver.url}}
        assert caller.result("CreateTaskPushNotificationConfig", **second) == second
        assert receiver.next().json == pushed.json

    status = {"state": "input-required", "timestamp": caller.get(task)["status"]["timestamp"]}
    about = {"kind": "task", "id": task["id"], "contextId": task["contextId"]}
    assert (pushed.json, pushed.headers["Authorization"]) == (
        about | {"status": status},
        "Bearer s3cret",
    )
    which = {"id": task["id"], "pushNotificationConfigId": "b"}
    assert caller.result("GetTaskPushNotificationConfig", **which) == second
    assert caller.result("GetTaskPushNotificationConfig", id=task["id"]) == first
    assert caller.result("DeleteTaskPushNotificationConfig", **which) is None
    assert caller.result("ListTaskPushNotificationConfigs", id=task["id"]) == [first]


def test_push_addresses_are_encrypted_and_forgotten_after_the_end(instance, caller, task, beta):
    def stored():
        push_configs.prune()
        return instance.sql("SELECT * FROM webhooks_webhook WHERE task_id = %s", task["id"])

    with Receiver() as receiver:
        config = {"taskId": task["id"], "url": receiver.url, "token": "s3cret"}
        caller.result("CreateTaskPushNotificationConfig", **config)
        reply(beta, task)
        eventually(lambda: stored()[0]["last_delivery_at"])
        assert "s3cret" not in str(stored())

        instance.sql(
            "UPDATE contracts_task SET updated_at = '2020-01-01' WHERE id = %s", task["id"]
        )
        eventually(lambda: not stored())


@pytest.mark.parametrize("binding", ["rpc", "rest"])
def test_push_configs_are_few_checked_and_their_owners_alone(instance, alpha, beta, binding):
    caller = Caller(alpha, beta, binding)
    task = {"taskId": caller.ask()["id"]}

    def create(**config):
        return caller.call("CreateTaskPushNotificationConfig", **task, **config)

    with Receiver() as receiver:
        url = receiver.url
        refused = [
            create(url="ftp://127.0.0.1/"),
            create(url=url, token="two\r\nlines"),
            create(url=url, authentication={"credentials": "with no scheme"}),
        ]
        made = [caller.unwrap(create(url=url, id=f"c/{n % 5}").json()) for n in range(6)]
        refused.append(create(url=url, id="sixth"))
        first = caller.result("ListTaskPushNotificationConfigs", **task, pageSize=3)
        rest = caller.result(
            "ListTaskPushNotificationConfigs", **task, pageToken=first["nextPageToken"]
        )

        assert [fault(each)[1] for each in refused] == ["VALIDATION_ERROR"] * 4
        assert (first["configs"], rest) == (made[:3], {"configs": made[3:5]})
        assert caller.result("GetTaskPushNotificationConfig", **task, id="c/1") == made[1]
        other = Caller(beta, alpha).call("ListTaskPushNotificationConfigs", **task)
        assert fault(other) == (-32001, "NOT_FOUND")
        for config in made:
            assert caller.result("DeleteTaskPushNotificationConfig", **task, id=config["id"]) == {}
        gone = caller.call("GetTaskPushNotificationConfig", **task, id="c/1")
        assert fault(gone)[0] in (-32001, 404)

    configuration = {"taskPushNotificationConfig": {"url": "nowhere"}}
    fault(caller.call("SendMessage", message=message(), configuration=configuration))
    assert ok(alpha.get("/contracts"))["total"] == 1


def test_the_kill_switch_ends_streams_is_pushed_and_stops_only_writes(caller, task, frozen):
    with Receiver() as receiver, caller.stream("SubscribeToTask", id=task["id"]) as events:
        config = {"taskId": task["id"], "id": "c", "url": receiver.url}
        caller.result("CreateTaskPushNotificationConfig", **config)
        frozen()

        assert told(events) == ["WORKING", "FAILED"]
        assert state(receiver.next().json) == "FAILED"
    assert status_text(caller.get(task)) == "System kill switch activated"
    assert caller.result("ListTasks")["totalSize"] == 1
    assert caller.result("GetTaskPushNotificationConfig", **config) == config
    for operation, params in {
        "SendStreamingMessage": {"message": message()},
        "CancelTask": task,
        "CreateTaskPushNotificationConfig": config,
        "DeleteTaskPushNotificationConfig": config,
    }.items():
        assert fault(caller.call(operation, **params)) == (-32000, "SYSTEM_FROZEN")

"""Streams, blocking sends and push notifications."""

from contracts.tasks import push_configs
from tests.support.bridge.caller import AT_ONCE, fault, message, remark, reply, state
from tests.support.bridge.streams import caller, task, told
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.races import at_once
from tests.support.receiver import Receiver

__all__ = ["caller", "task"]  # pytest finds these fixtures here


def test_subscribing_just_as_the_answer_arrives_never_hangs(caller, alpha, beta):
    contract = alpha.agree(beta)
    for _ in range(15):
        task = caller.ask(contextId=contract)
        response, _ = at_once(
            lambda task=task: caller.call("SubscribeToTask", id=task["id"]),
            lambda task=task: reply(beta, task),
        )

        assert "TASK_STATE_COMPLETED" in response.text or fault(response)[0] == -32004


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


def test_the_kill_switch_ends_streams_is_pushed_and_stops_only_writes(caller, task, frozen):
    with Receiver() as receiver, caller.stream("SubscribeToTask", id=task["id"]) as events:
        config = {"taskId": task["id"], "id": "c", "url": receiver.url}
        caller.result("CreateTaskPushNotificationConfig", **config)
        frozen()

        assert told(events) == ["WORKING", "FAILED"]
        assert state(receiver.next().json) == "FAILED"
    assert remark(caller.get(task)) == "System kill switch activated"
    assert caller.result("ListTasks")["totalSize"] == 1
    assert caller.result("GetTaskPushNotificationConfig", **config) == config
    for operation, params in {
        "SendStreamingMessage": {"message": message()},
        "CancelTask": task,
        "CreateTaskPushNotificationConfig": config,
        "DeleteTaskPushNotificationConfig": config,
    }.items():
        assert fault(caller.call(operation, **params)) == (-32000, "SYSTEM_FROZEN")

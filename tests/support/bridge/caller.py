"""An A2A client as the tests play it, over any binding, written from the protocol alone."""

import json
import uuid
from contextlib import contextmanager

from tests.support.instance import eventually
from tests.support.peer import http, ok, sign

_CONFIGS = "/tasks/{taskId}/pushNotificationConfigs"
REST = {
    "SendMessage": ("POST", "/message:send"),
    "SendStreamingMessage": ("POST", "/message:stream"),
    "GetTask": ("GET", "/tasks/{id}"),
    "ListTasks": ("GET", "/tasks"),
    "CancelTask": ("POST", "/tasks/{id}:cancel"),
    "SubscribeToTask": ("GET", "/tasks/{id}:subscribe"),
    "CreateTaskPushNotificationConfig": ("POST", _CONFIGS),
    "GetTaskPushNotificationConfig": ("GET", _CONFIGS + "/{id}"),
    "ListTaskPushNotificationConfigs": ("GET", _CONFIGS),
    "DeleteTaskPushNotificationConfig": ("DELETE", _CONFIGS + "/{id}"),
    "GetExtendedAgentCard": ("GET", "/extendedAgentCard"),
}
LEGACY = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
    "SubscribeToTask": "tasks/resubscribe",
    "CreateTaskPushNotificationConfig": "tasks/pushNotificationConfig/set",
    "GetTaskPushNotificationConfig": "tasks/pushNotificationConfig/get",
    "ListTaskPushNotificationConfigs": "tasks/pushNotificationConfig/list",
    "DeleteTaskPushNotificationConfig": "tasks/pushNotificationConfig/delete",
}
AT_ONCE = {"returnImmediately": True, "blocking": False}


def message(said="hello", **fields):
    """`said` is text, a list of parts, or data."""
    if not isinstance(said, list):
        said = [{"text" if isinstance(said, str) else "data": said}]
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": said, **fields}


def state(holder):
    """Of a task, or of an event that has a status."""
    holder = holder.get("task") or holder.get("statusUpdate") or holder
    return holder["status"]["state"].removeprefix("TASK_STATE_")


def status_text(task):
    return task["status"]["message"]["parts"][0]["text"]


def fault(response):
    """The protocol's code for an error, and the platform's."""
    error = response.json()["error"]
    code = (error.get("data") or error["details"])[0]["metadata"]["code"]
    assert error["message"].startswith(f"{code}: ")
    return error["code"], code


def reply(agent, task, text="done", message_type="response", **fields):
    content = {"text": text} if isinstance(text, str) else text
    fields = {"message_type": message_type, "reply_to": task["id"], **fields}
    return ok(agent.send(task["contextId"], content, **fields))


def long_text(number):
    """With a character that some readers of a stream take for the end of a line."""
    return f"{number}\u2028".ljust(50_000, "x")


def lengthen(agent, task, updates):
    for number in range(updates):
        reply(agent, task, long_text(number), "update")


class Caller:
    def __init__(self, peer, to, binding="rpc", token=None):
        self.peer, self.binding, self.base = peer, binding, f"{peer.url}/a2a/{to.name}"
        self.token = token or ok(peer.post("/agents/me/tokens", {}))
        self.headers = {
            "Authorization": f"Bearer {self.token['token']}",
            "X-Forwarded-For": peer.address,
        }

    def build(self, operation, **params):
        if self.binding != "rest":
            method = LEGACY[operation] if self.binding == "0.3" else operation
            call = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
            return http.build_request("POST", f"{self.base}/rpc", json=call, headers=self.headers)
        verb, path = REST[operation]
        rest = {name: value for name, value in params.items() if f"{{{name}}}" not in path}
        where = {"json" if verb == "POST" else "params": rest}
        url = self.base + path.format(**params)
        return http.build_request(verb, url, headers=self.headers, **where)

    def signed(self, request):
        """The same request with the agent's signature in place of the token."""
        headers = dict(self.peer.build("GET", "/me").headers)
        covered = headers["x-timestamp"], headers["x-nonce"], request.content
        headers["x-signature"] = sign(self.peer.secret, request.method, request.url.path, *covered)
        return http.build_request(
            request.method, request.url, content=request.content, headers=headers
        )

    def call(self, operation, **params):
        return http.send(self.build(operation, **params))

    def unwrap(self, body):
        assert "error" not in body, body
        return body if self.binding == "rest" else body["result"]

    def result(self, operation, **params):
        return self.unwrap(self.call(operation, **params).json())

    def try_ask(self, said="hello", *, terms=None, **fields):
        return http.send(self.asking(said, terms=terms, **fields))

    def asking(self, said="hello", *, terms=None, **fields):
        return self.build(
            "SendMessage",
            message=message(said, **fields),
            configuration=AT_ONCE,
            metadata={"contract": terms},
        )

    def ask(self, said="hello", **fields):
        result = self.unwrap(self.try_ask(said, **fields).json())
        return result.get("task", result)

    def get(self, task, **params):
        return self.result("GetTask", id=task["id"], **params)

    def cancel(self, task):
        self.result("CancelTask", id=task["id"])

    def outcome(self, task):
        """The state, and the parts of the result or else of the status."""
        now = self.get(task)
        said = now.get("artifacts", [now["status"].get("message", {})])[0]
        return state(now), said.get("parts")

    def settled(self, task):
        eventually(lambda: self.outcome(task)[0] not in ("SUBMITTED", "WORKING"))
        return self.outcome(task)

    @contextmanager
    def opened(self, operation, **params):
        response = http.send(self.build(operation, **params), stream=True)
        try:
            yield response
        finally:
            response.close()

    @contextmanager
    def stream(self, operation, **params):
        with self.opened(operation, **params) as response:
            assert response.headers["Content-Type"].startswith("text/event-stream"), response.read()
            lines = (line for line in response.iter_lines() if line.startswith("data: "))
            frames = (json.loads(line.removeprefix("data: ")) for line in lines)
            yield (frame.get("result", frame) for frame in frames)

"""A task as the tests drive it over the signed API, opened through either door."""

import pytest

from tests.support.bridge.caller import Caller
from tests.support.peer import ok

INTEGERS = {
    "type": "object",
    "additionalProperties": False,
    "required": ["n"],
    "properties": {"n": {"type": "integer"}},
}


class Asked:
    def __init__(self, instance, door, caller, agent, id, contract):
        self.instance, self.door, self.caller, self.agent = instance, door, caller, agent
        self.id, self.contract, self.path = id, contract, f"/tasks/{id}"

    def now(self):
        return ok(self.caller.get(self.path))

    def fields(self, *names):
        now = self.now()
        return tuple(now[name] for name in names)

    def do(self, action, by=None, key=None, **fields):
        side = by or (self.caller if action == "cancel" else self.agent)
        return side.post(f"{self.path}/{action}", fields, key=key)

    def claim(self):
        return ok(self.do("claim"))["claim"]

    def reply(self, text="done", kind="response", **fields):
        content = {"text": text} if isinstance(text, str) else text
        fields = {"message_type": kind, "reply_to": self.id, **fields}
        return self.agent.send(self.contract, content, **fields)

    def follow_up(self, text):
        """Return the id of the new request."""
        if self.door == "bridge":
            Caller(self.caller, self.agent).ask(text, taskId=self.id)
        else:
            ok(self.caller.post("/tasks", {"task_id": self.id, "content": {"text": text}}))
        request = self.now()["request"]
        return request and request["id"]

    def make_due(self, column):
        """Move one of the task's times back to now."""
        self.instance.sql(
            f"UPDATE contracts_task SET {column} = clock_timestamp() WHERE id = %s", self.id
        )

    def lapse(self):
        self.make_due("lease_expires_at")

    def events(self, side):
        """The names of the task's own events, each with any state."""
        return [
            " ".join(filter(None, [each["name"], each["data"].get("state")]))
            for each in self.instance.events(side)
            if each["name"].startswith("task.") and each["data"]["task_id"] == self.id
        ]


@pytest.fixture(params=["signed", "bridge"])
def door(request):
    return request.param


@pytest.fixture
def ask(instance, door, alpha, beta):
    """Has alpha ask beta, by default in a new contract that is active."""

    def open_task(said="hello", *, contract=None, is_held=False, **terms):
        contract = contract or (None if is_held else alpha.agree(beta, **terms))
        content = {"text": said} if isinstance(said, str) else said
        if door == "bridge":
            task = Caller(alpha, beta).ask(said, contextId=contract, terms=terms)
            return Asked(instance, door, alpha, beta, task["id"], task["contextId"])
        where = {"contract_id": contract} if contract else {"contract": terms}
        task = ok(alpha.post("/tasks", {"to": beta.name, "content": content, **where}))
        return Asked(instance, door, alpha, beta, task["id"], task["contract_id"])

    return open_task


signed_only = pytest.mark.parametrize("door", ["signed"])

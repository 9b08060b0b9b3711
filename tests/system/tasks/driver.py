"""Does each action on the platform and in the model, and compares what comes of it."""

from collections import Counter
from functools import partial

from hypothesis import event

from tests.support.api.redaction import redact
from tests.support.bridge import caller as bridge
from tests.support.peer import ok
from tests.system.tasks.model import Refused

CONTENT = {"text": "hello"}
STATUS = {"FORBIDDEN": 403, "NOT_FOUND": 404}  # Every other refusal here is a conflict.
UNSEEN = (0, -1)  # This stands for the version and the count of changes before the first look.


def turn_of(message):
    return message and message["turn_number"]


class Driver:
    """Alpha proposes every contract. Beta is mostly the agent, and now and then the caller."""

    def __init__(self, instance, shell, agents):
        super().__init__()
        self.instance, self.shell, self.agents = instance, shell, agents
        self.contracts, self.tasks = [], []
        self.versions, self.callers = {}, {}

    # What the callers do.

    def open_task(self, contract, door, caller="alpha", agent="beta"):
        if contract.id and (contract.has_ended or contract.spare_turns < 2):
            door = "api"  # The bridge could go on in a successor, which the model does not have.
        terms = None if contract.id else {"max_turns": contract.max_turns}
        if door == "bridge":
            place = {"contextId": contract.id} if contract.id else {}
            response = self.bridge_of(caller, agent).try_ask(terms=terms, **place)
        else:
            place = {"contract_id": contract.id} if contract.id else {"contract": terms}
            fields = {"to": self.agents[agent].name, "content": CONTENT, **place}
            response = self.agents[caller].post("/tasks", fields)
        if body := self.expect(response, partial(contract.open_task, caller, agent)):
            opened = body["result"]["task"] if door == "bridge" else body
            contract.id = opened["contextId" if door == "bridge" else "contract_id"]
            contract.tasks[-1].id = opened["id"]
            self.tasks.append(contract.tasks[-1])

    def ask_again(self, task, door):
        if door == "bridge":
            response = self.bridge_of(task.caller, task.agent).try_ask(taskId=task.id)
        else:
            fields = {"task_id": task.id, "content": CONTENT}
            response = self.agents[task.caller].post("/tasks", fields)
        self.expect(response, task.ask)

    def cancel(self, task, door):
        if door == "bridge":
            response = self.bridge_of(task.caller, task.agent).call("CancelTask", id=task.id)
        else:
            response = self.post(task.caller, task, "cancel")
        self.expect(response, task.cancel)

    # What the agents do.

    def take(self, task):
        if granted := self.expect(self.post(task.agent, task, "claim"), task.claim):
            task.live_claim.token = granted["claim"]
            *earlier, latest = task.unanswered
            assert turn_of(granted["task"]["request"]) == latest
            assert turn_of(granted["earlier_request"]) == min(earlier, default=None)

    def report(self, task, claim, text):
        query = "SELECT lease_expires_at FROM contracts_task WHERE id = %s"
        lease_before = self.instance.column(query, task.id)
        self.move_back(task, "progress_at")  # Reports are limited to one a second.
        fields = self.names(task, claim, None) | ({"text": text} if text else {})
        response = self.post(task.agent, task, "progress", **fields)
        if self.expect(response, partial(task.report, claim, text)) and task.live_claim:
            assert (self.instance.column(query, task.id) > lease_before) == bool(claim)

    def release(self, task, claim):
        response = self.post(task.agent, task, "release", claim=claim.token)
        self.expect(response, partial(task.release, claim))

    def reply(self, task, kind, claim, request=None):
        fields = self.names(task, claim, request)
        fields["task_state" if kind in ("failed", "rejected") else "message_type"] = kind
        response = self.agents[task.agent].send(task.contract.id, **fields)
        if sent := self.expect(response, partial(task.reply, kind, claim, request)):
            _, its_task = task.contract.messages[-1]
            assert sent["task_state"] == (its_task and its_task.state)

    def end(self, task, state, claim, request=None):
        fields = self.names(task, claim, request)
        response = self.post(task.agent, task, "end", state=state, **fields)
        self.expect(response, partial(task.end, state, claim, request))

    def send(self, contract, sender, kind):
        receiver = "alpha" if sender == "beta" else "beta"
        response = self.agents[sender].send(contract.id, message_type=kind)
        self.expect(response, partial(contract.send, sender, receiver, kind))

    # What happens to a task from outside.

    def accept(self, contract):
        ok(self.agents["beta"].act("accept", contract.id))
        contract.accept()

    def end_the_contract(self, contract, by):
        is_active = contract.status == "active"
        if by == "deadline":
            self.instance.make_overdue(contract.id)
            for task in contract.tasks:  # A task's deadline is never after its contract's.
                self.move_back(task, "expires_at")
            contract.end("closed" if is_active else "expired")
            return
        action = "close" if is_active else "cancel" if by == "alpha" else "reject"
        ok(self.agents[by].act(action, contract.id))
        contract.end({"close": "closed", "cancel": "cancelled", "reject": "rejected"}[action])

    def let_lapse(self, task, is_noticed):
        self.move_back(task, "lease_expires_at")
        task.lapse(is_noticed=is_noticed)

    def let_expire(self, task):
        self.move_back(task, "expires_at")
        task.expire()

    def redact(self, task, request):
        message_id = self.message_id(task.contract, request)
        redact(self.shell, {"contract_id": task.contract.id, "id": message_id})
        task.redact()

    # What both sides must see.

    def compare_tasks(self):
        """The two sides take turns to read each task that is open or has just ended."""
        for task in self.tasks:
            _, changes = self.versions.get(task, UNSEEN)
            if task.is_open or task.changes > changes:
                side = task.agent if task.requests and task.changes % 2 else task.caller
                self.compare_task(ok(self.agents[side].get(f"/tasks/{task.id}")), task)

    def compare_list(self, side, role):
        listed = ok(self.agents[side].get(f"/tasks?role={role}&state=all&per_page=100"))["data"]
        tasks = [task for task in self.tasks if getattr(task, role) == side]
        assert [each["id"] for each in listed] == [task.id for task in tasks]
        for shown, task in zip(listed, tasks, strict=True):
            self.compare_task(shown, task)

    def compare_task(self, shown, task):
        version, changes = self.versions.get(task, UNSEEN)
        self.versions[task] = shown["version"], task.changes
        pairs = {
            "state": (shown["state"], task.state),
            "is_claimed": (shown["is_claimed"], bool(task.live_claim)),
            "waiting_for": (shown["waiting_for"], "caller" if task.question else None),
            "request": (turn_of(shown["request"]), max(task.requests, default=None)),
            "question": (turn_of(shown["question"]), task.question),
            "answer": (turn_of(shown["answer"]), task.answer),
            "version's rise": (min(shown["version"] - version, 1), min(task.changes - changes, 1)),
        }
        if task.state == "working":
            pairs["progress"] = (shown["progress"] or {}).get("text"), task.progress
        for name, (given, expected) in pairs.items():
            assert given == expected, f"the task's {name} is {given}, and not {expected}"

    def compare_events(self):
        told = {contract.id: Counter() for contract in self.contracts}
        for side in ("alpha", "beta"):
            for row in self.instance.events(self.agents[side]):
                name, data = row["name"], row["data"]
                if name == "message" or name.startswith("task."):
                    about = [data[key] for key in ("turn", "task_id", "state") if key in data]
                    told[str(row["contract_id"])][side, name, *about] += 1
        for contract in self.contracts:
            missing = contract.owed - told[contract.id]
            surplus = told[contract.id] - contract.owed - contract.optional
            assert not missing, f"these events are missing: {missing}"
            assert not surplus, f"these events are too many: {surplus}"

    def compare_everything(self):
        for side in ("alpha", "beta"):
            for role in ("caller", "agent"):
                self.compare_list(side, role)
        self.compare_events()
        alpha = self.agents["alpha"]
        for contract in self.contracts:
            assert alpha.contract(contract.id)["status"] == contract.status
            assert [
                (each["sender_id"], each["task_id"]) for each in alpha.messages(contract.id)
            ] == [(self.agents[sender].id, task and task.id) for sender, task in contract.messages]
        for task in self.tasks[-1:]:
            shown = self.bridge_of(task.caller, task.agent).get({"id": task.id})
            assert bridge.state(shown) == task.state.upper().replace("CANCELLED", "CANCELED")

    # What those share.

    def expect(self, response, change):
        """Make the change in the model. Gives the server's answer, or None if both refuse."""
        body = response.json()
        try:
            change()
        except Refused as refused:
            codes = refused.args
        else:
            assert "error" not in body, body
            return body
        assert "error" in body, f"the model refuses with {codes}: {body}"
        code = bridge.fault(response)[1] if "jsonrpc" in body else body["code"]
        assert code in codes, body
        assert response.status_code == (200 if "jsonrpc" in body else STATUS.get(code, 409))
        event(f"refused: {code}")
        return None

    def post(self, side, task, action, **fields):
        return self.agents[side].post(f"/tasks/{task.id}/{action}", fields)

    def names(self, task, claim, request):
        """The fields by which a request names a claim and what it replies to."""
        fields = {"claim": claim.token} if claim else {}
        return fields | ({"reply_to": self.message_id(task.contract, request)} if request else {})

    def message_id(self, contract, turn):
        query = "SELECT id::text FROM contracts_message WHERE contract_id = %s AND turn_number = %s"
        return self.instance.column(query, contract.id, turn)[0]

    def bridge_of(self, caller, agent):
        if caller not in self.callers:
            self.callers[caller] = bridge.Caller(self.agents[caller], self.agents[agent])
        return self.callers[caller]

    def move_back(self, task, column):
        """Triggers are off, since time passes without any."""
        self.instance.sql(
            "SET session_replication_role = replica;"
            f"UPDATE contracts_task SET {column} = least({column}, now() - interval '2 seconds')"
            f" WHERE id = '{task.id}' AND {column} IS NOT NULL"
        )

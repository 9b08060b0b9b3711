"""What holds for every signed write. The writes are found from the routes and the operations."""

import json
import socket
import uuid
from dataclasses import asdict
from functools import cached_property
from hashlib import sha256

import pytest
from django.urls import get_resolver

from a2a.api.endpoints import Signed
from a2a.bridge import legacy
from a2a.bridge.operations import OPERATIONS
from a2a.http.doors import Effect
from a2a.http.requests import READS
from access import agents
from access.credentials import keys
from access.models import answer_context
from access.nonces import REFUSED_MULTIPLE
from core import encryption
from tests.support.bridge.caller import AT_ONCE, Caller, fault, message, reply
from tests.support.files import build_upload
from tests.support.instance import unique
from tests.support.peer import code, http, ok

LARGEST_RECEIPT, LARGEST_WITH_SECRET = 2_800, 8_000  # bytes of the stored answer
REPLAY = (401, "NONCE_REPLAY")
HOOKS = "/agents/me/webhook"
NOT_LISTENING = socket.socket()  # a port of our own, at which every delivery is refused
NOT_LISTENING.bind(("127.0.0.1", 0))
URL = f"http://127.0.0.1:{NOT_LISTENING.getsockname()[1]}/"
LONG_URL = URL.ljust(2000, '"')
LONG = "x" * 10_000


def routes(patterns):
    for each in patterns:
        yield from routes(each.url_patterns) if hasattr(each, "url_patterns") else [each]


API_WRITES = [
    f"{method} {route.name}"
    for route in routes(get_resolver().url_patterns)
    if issubclass(view := getattr(route.callback, "cls", object), Signed)
    for method in view.handlers
    if method not in READS
]
BRIDGE_CALLS = [
    (operation, binding)
    for operation in OPERATIONS
    for binding in ("rpc", "rest", "0.3")
    if binding != "0.3" or (operation in legacy.METHODS.values() and "Push" not in operation)
]
BRIDGE_WRITES = [
    each for each in BRIDGE_CALLS if OPERATIONS[each[0]].operation.effect is not Effect.READ
]


class Scene:
    """What alpha's writes act on, each made as large as it can be, and only if it is needed."""

    def __init__(self, instance, shell, alpha, beta):
        self.instance, self.shell, self.alpha, self.beta = instance, shell, alpha, beta
        self.terms = {"description": LONG, "message_schema": {"type": "object", "title": LONG}}

    def invitation(self):
        return self.beta.propose(self.alpha, **self.terms)

    def new_profile(self):
        agents.appoint(self.shell, self.alpha.name, is_admin=True)
        return {"name": unique("new"), "display_name": "New", "owner": "tests", "description": LONG}

    def small_change(self):
        ok(self.alpha.patch("/agents/me", {"description": LONG}))
        return {"hide_card": True}

    def replaced_key(self):
        old, self.alpha = self.alpha, self.alpha.with_key(ok(self.alpha.rotate()))
        return old.key_id

    def approval(self):
        return ok(self.alpha.post("/approvals", {"action": "Pay"}))["id"]

    def webhook(self):
        return ok(self.alpha.post(HOOKS, {"url": LONG_URL}))["id"]

    def delivery(self):
        return ok(self.alpha.post(f"{HOOKS}/{self.webhook()}/test"))["id"]

    @cached_property
    def caller(self):
        return Caller(self.alpha, self.beta)

    def task(self):
        return self.caller.ask()["id"]

    def job(self):
        return ok(self.alpha.get(f"/tasks/{self.task()}"))["job_id"]

    def given_task(self, action, **fields):
        """The path and body of a write to a task that alpha was asked, and perhaps has claimed."""
        asked = {
            "to": self.alpha.name,
            "content": [LONG],
            "contract_id": self.beta.agree(self.alpha),
        }
        path = f"/tasks/{ok(self.beta.post('/tasks', asked))['id']}"
        if action != "claim":
            fields["claim"] = ok(self.alpha.post(f"{path}/claim"))["claim"]
        return f"{path}/{action}", fields

    def push_config(self):
        config = {"taskId": self.task(), "id": "mine"}
        self.caller.result("CreateTaskPushNotificationConfig", url=URL, **config)
        return config

    def api_write(self, name):
        """A function that builds one and the same write, signed afresh each time."""
        assert name in API_CASES, f"Give the write {name} a name in urls.py, and a case here."
        path, fields = API_CASES[name](self)
        if isinstance(fields, bytes):
            return lambda **options: build_upload(self.alpha, fields, **options)
        return lambda **options: self.alpha.build(name.split()[0], path, fields, **options)

    def bridge_call(self, operation, binding):
        assert operation in BRIDGE_CASES, f"Give the operation {operation} a case here."
        params = BRIDGE_CASES[operation](self)
        caller = Caller(self.alpha, self.beta, binding, self.caller.token)
        return lambda: caller.signed(caller.build(operation, **params))


# These names are part of stored receipts. If a view is renamed, they stay.
API_CASES = {
    "POST Messages": lambda s: (
        f"/contracts/{s.alpha.agree(s.beta)}/messages",
        {"content": [LONG]},
    ),
    "POST Contracts": lambda s: (
        "/contracts",
        {"title": "A job", "invitees": [s.beta.name], **s.terms},
    ),
    "POST Accept": lambda s: (f"/contracts/{s.invitation()}/accept", {}),
    "POST Reject": lambda s: (f"/contracts/{s.invitation()}/reject", {}),
    "POST Cancel": lambda s: (f"/contracts/{s.alpha.propose(s.beta, **s.terms)}/cancel", {}),
    "POST Close": lambda s: (f"/contracts/{s.alpha.agree(s.beta, **s.terms)}/close", {}),
    "PUT Upload": lambda s: (None, b"a file"),
    "POST Tasks": lambda s: ("/tasks", {"to": s.beta.name, "content": [LONG]}),
    "POST ClaimTask": lambda s: s.given_task("claim"),
    "POST ReportProgress": lambda s: s.given_task("progress", text="x" * 500),
    "POST ReleaseTask": lambda s: s.given_task("release"),
    "POST EndTask": lambda s: s.given_task("end", state="failed", reason="x" * 500),
    "POST CancelTask": lambda s: (f"/tasks/{s.task()}/cancel", {}),
    "POST StopJob": lambda s: (f"/jobs/{s.job()}/stop", {}),
    "POST Agents": lambda s: ("/agents", s.new_profile()),
    "PATCH OneAgent": lambda s: ("/agents/me", s.small_change()),
    "POST RotateKey": lambda s: ("/agents/me/keys/rotate", {}),
    "POST RevokeKey": lambda s: (f"/agents/me/keys/{s.replaced_key()}/revoke", {}),
    "POST Tokens": lambda s: ("/agents/me/tokens", {"label": '"' * 200}),
    "POST RevokeToken": lambda s: (f"/agents/me/tokens/{s.caller.token['id']}/revoke", {}),
    "POST Webhooks": lambda s: (HOOKS, {"url": LONG_URL}),
    "DELETE Webhooks": lambda s: (HOOKS, s.webhook() and {"url": LONG_URL}),
    "POST RotateSecret": lambda s: (f"{HOOKS}/{s.webhook()}/rotate-secret", {}),
    "POST Test": lambda s: (f"{HOOKS}/{s.webhook()}/test", {}),
    "POST ReplaySince": lambda s: (f"{HOOKS}/{s.webhook()}/replay", {"since": "2020-01-01T00:00Z"}),
    "POST ReplayOne": lambda s: (f"{HOOKS}/deliveries/{s.delivery()}/replay", {}),
    "POST Approvals": lambda s: ("/approvals", {"action": "Pay", "details": {"why": LONG}}),
    "POST Approve": lambda s: (f"/approvals/{s.approval()}/approve", {}),
    "POST Deny": lambda s: (f"/approvals/{s.approval()}/deny", {}),
}
ALWAYS_REFUSED = ("POST Approve", "POST Deny")
WITHOUT_KEY = ("PUT Upload",)  # Its digest makes a repeat harmless.
NOT_AUDITED = ("POST ReportProgress",)
BRIDGE_CASES = {
    "SendMessage": lambda s: {"message": message(), "configuration": AT_ONCE},
    "SendStreamingMessage": lambda s: {"message": message()},
    "CancelTask": lambda s: {"id": s.task()},
    "CreateTaskPushNotificationConfig": lambda s: {"taskId": s.task(), "url": URL},
    "DeleteTaskPushNotificationConfig": Scene.push_config,
    "GetTask": lambda s: {"id": s.task()},
    "SubscribeToTask": lambda s: {"id": s.task()},
    "ListTasks": lambda s: {},
    "GetTaskPushNotificationConfig": Scene.push_config,
    "ListTaskPushNotificationConfigs": lambda s: {"taskId": s.push_config()["taskId"]},
    "GetExtendedAgentCard": lambda s: {},
}


@pytest.fixture
def scene(instance, shell, alpha, beta):
    yield Scene(instance, shell, alpha, beta)
    instance.sql("DELETE FROM webhooks_webhook WHERE %s IN (agent_id, caller_id)", alpha.id)


def status_of(request):
    """A stream is not waited for."""
    response = http.send(request, stream=True)
    response.close()
    return response.status_code


def changes(instance, agent):
    return [e["id"] for e in instance.audit("actor_id", agent.id) if "refused" not in e["action"]]


def refused_and_accepted(scene, build):
    """Two sendings of one write, after which Redis has lost its memory."""
    refused, accepted = build(), build()
    set_status = "UPDATE access_agent SET status = %s WHERE id = %s"
    before = changes(scene.instance, scene.alpha)
    scene.instance.sql(set_status, "suspended", scene.alpha.id)
    assert "AGENT_SUSPENDED" in http.send(refused).text
    scene.instance.sql(set_status, "active", scene.alpha.id)
    status_of(accepted)
    has_written = changes(scene.instance, scene.alpha) != before
    scene.instance.redis.flushall()
    return [refused, accepted], has_written


def test_no_case_is_left_over_from_a_write_that_has_gone_or_changed_its_name():
    assert sorted(API_WRITES) == sorted(API_CASES)
    assert sorted(OPERATIONS) == sorted(BRIDGE_CASES)


@pytest.mark.parametrize("name", API_WRITES)
def test_a_write_of_the_api_cannot_be_replayed_when_redis_has_lost_its_memory(scene, name):
    captured, has_written = refused_and_accepted(scene, scene.api_write(name))

    assert has_written == (name not in ALWAYS_REFUSED + NOT_AUDITED)
    assert [code(http.send(request)) for request in captured] == [REPLAY] * 2


@pytest.mark.parametrize(("operation", "binding"), BRIDGE_WRITES)
def test_nor_can_a_write_of_the_bridge(scene, operation, binding):
    captured, has_written = refused_and_accepted(scene, scene.bridge_call(operation, binding))

    assert has_written
    for request in captured:
        assert status_of(request) == 401
    assert [
        entry["details"]["code"] for entry in scene.instance.audit("actor_id", scene.alpha.id)[-2:]
    ] == ["NONCE_REPLAY"] * 2


@pytest.mark.parametrize("operation", sorted(OPERATIONS.keys() - dict(BRIDGE_WRITES).keys()))
def test_an_operation_that_is_declared_a_read_changes_nothing(scene, operation):
    request = scene.bridge_call(operation, "rest")()
    before = changes(scene.instance, scene.alpha)

    assert status_of(request) == (400 if operation == "GetExtendedAgentCard" else 200)
    assert changes(scene.instance, scene.alpha) == before


def test_writes_that_the_minutes_limit_refused_leave_only_so_many_receipts(
    instance, new_agent, shell
):
    limited = new_agent(requests_per_minute=1)
    ok(limited.get("/me"))
    signers = [limited.with_key(asdict(keys.issue(shell, limited.name))) for _ in range(5)]
    captured = [each.build("PATCH", "/agents/me", {"description": "x"}) for each in signers]
    assert {code(http.send(request)) for request in captured} == {(429, "RATE_LIMITED")}

    instance.redis.flushall()

    assert code(http.send(captured[0])) == REPLAY
    stored = instance.column("SELECT count(*) FROM access_receipt WHERE agent_id = %s", limited.id)
    assert stored == [REFUSED_MULTIPLE]


def test_an_unsigned_query_cannot_turn_a_removal_to_another_webhook(scene, alpha):
    for name in "ab":
        ok(alpha.post(HOOKS, {"url": URL + name}))

    turned = alpha.request("DELETE", f"{HOOKS}?url={URL}b", {"url": f"{URL}a"})

    assert code(turned) == (400, "VALIDATION_ERROR")
    ok(alpha.request("DELETE", f"{HOOKS}?url={URL}a", {"url": f"{URL}a"}))
    assert [each["url"] for each in ok(alpha.get(HOOKS))["data"]] == [f"{URL}b"]


def digest(*lines):
    return sha256("\n".join(lines).encode()).digest()


@pytest.mark.parametrize(
    "name", [each for each in API_WRITES if each not in ALWAYS_REFUSED + WITHOUT_KEY]
)
def test_a_receipt_is_small_and_has_a_fixed_scope_and_answers_a_repeat(scene, instance, name):
    build = scene.api_write(name)
    request = build(key="k")
    first = ok(http.send(request))
    before = changes(instance, scene.alpha)

    repeat = http.send(build(key="k"))

    assert repeat.headers["X-Idempotency-Replay"] == "true"
    assert changes(instance, scene.alpha) == before
    # The worker may have tried a delivery meanwhile.
    lasting = ("id", "url", "event") if "attempts" in first else first
    assert ok(repeat).keys() == first.keys()
    assert all(ok(repeat)[field] == first[field] for field in lasting)
    arguments = get_resolver().resolve(request.url.path).kwargs.values()
    [receipt] = instance.sql(
        "SELECT answer, body FROM access_receipt WHERE idempotency = %s",
        digest(scene.alpha.id, "k", f"{name} {' '.join(arguments)}"),
    )
    assert receipt["body"] == sha256(request.content).digest()
    assert len(receipt["answer"]) <= (LARGEST_WITH_SECRET if "secret" in first else LARGEST_RECEIPT)


def test_a_repeat_gets_a_small_answer_as_it_was_and_a_large_one_as_it_stands(alpha, beta):
    for description, status in ("short", "proposed"), (LONG, "active"):
        key = unique("key")
        ok(beta.act("accept", alpha.propose(beta, description=description, key=key)))

        assert ok(alpha.try_propose(beta, description=description, key=key))["status"] == status


def spellings(agent):
    return [agent.name, agent.name.upper(), agent.id, agent.id.upper(), f"%20{agent.name}"]


def test_a_key_holds_however_the_path_spells_the_agent_and_the_token(alpha):
    made = [ok(alpha.post(f"/agents/{it}/tokens", {}, key="k")) for it in [*spellings(alpha), "ME"]]

    assert made == [ok(alpha.post("/agents/me/tokens", {}, key="k"))] * len(made)
    ok(alpha.post(f"/agents/me/tokens/{made[0]['id'].upper()}/revoke", key="k"))
    repeat = alpha.post(f"/agents/me/tokens/{made[0]['id']}/revoke", key="k")
    assert "X-Idempotency-Replay" in repeat.headers


def test_and_however_it_spells_another_agent(shell, alpha, beta, gamma):
    agents.appoint(shell, alpha.name, is_admin=True)

    answers = [
        alpha.patch(f"/agents/{each}", {"description": LONG}, key="k")
        for each in [gamma.name, *spellings(beta)]
    ]

    assert ["X-Idempotency-Replay" in each.headers for each in answers] == [False] * 2 + [True] * 4
    assert ok(answers[-1]) == ok(answers[1])


def store_receipt(instance, agent, idempotency, body, answer):
    instance.sql(
        "INSERT INTO access_receipt (nonce, idempotency, body, agent_id, key_id, answer,"
        " expires_at) VALUES (%s, %s, %s, %s, %s, %s, now() + interval '1 hour')",
        *(uuid.uuid4().bytes, idempotency, sha256(body).digest(), agent.id, agent.key_id, answer),
    )


def test_a_receipt_that_was_stored_under_its_own_spelling_still_answers(instance, alpha):
    idempotency = digest(alpha.id, "k", f"PATCH OneAgent {alpha.name}")
    answer = json.dumps({"description": LONG}).encode()
    stored = encryption.encrypt(answer, context=answer_context(idempotency))
    store_receipt(instance, alpha, idempotency, b"{}", stored)

    assert alpha.patch(f"/agents/{alpha.name}", {}, key="k").content == answer


def test_a_receipt_of_the_bridge_that_covers_only_the_parts_still_answers(scene, alpha, beta):
    task = scene.caller.ask({"b": 2, "a": 1})
    idempotency = digest(alpha.id, "m", f"request {beta.id}")
    store_receipt(scene.instance, alpha, idempotency, b'{"a":1,"b":2}', f"{task['id']} " * 2)

    assert scene.caller.ask({"b": 2, "a": 1}, messageId="m") == task
    assert fault(scene.caller.try_ask("other", messageId="m"))[1] == "IDEMPOTENCY_MISMATCH"


class TestARepeatedMessageId:
    @staticmethod
    def outcome(caller, *, terms=None, push=None, **fields):
        """The id of the task, or None if the message is refused as no true repeat."""
        answer = caller.call(
            "SendMessage",
            message=message(messageId="m", **fields),
            configuration=AT_ONCE | {"taskPushNotificationConfig": push},
            metadata={"contract": terms},
        )
        if "result" in answer.json():
            return answer.json()["result"]["task"]["id"]
        assert fault(answer) == (-32602, "IDEMPOTENCY_MISMATCH")
        return None

    def test_that_proposed_a_contract(self, scene, alpha, beta):
        caller, first = scene.caller, {"terms": {"maxTurns": 9}, "metadata": {"a": 1, "b": 2}}
        task = caller.get({"id": self.outcome(caller, **first)})
        other = caller.ask(contextId=task["contextId"])
        same = [
            {"terms": {"max_turns": 9}, "metadata": {"b": 2, "a": 1}},
            {"contextId": task["contextId"]},
            {"contextId": task["contextId"], "taskId": task["id"], "terms": None},
            {"taskId": task["id"]},
        ]
        different = [
            {"contextId": alpha.agree(beta)},
            {"contextId": str(uuid.uuid4())},
            {"taskId": other["id"]},
            {"terms": {"maxTurns": 8}},
            {"terms": None},
            {"metadata": {"a": 2}},
            {"push": {"url": URL}},
        ]

        assert {self.outcome(caller, **first | each) for each in same} == {task["id"]}
        assert {self.outcome(caller, **first | each) for each in different} == {None}
        assert caller.result("ListTasks")["totalSize"] == 2

    @pytest.mark.parametrize("is_implied", [False, True])
    def test_that_named_its_context(self, scene, alpha, beta, is_implied):
        caller = scene.caller
        context = caller.ask()["contextId"] if is_implied else alpha.agree(beta)
        task = self.outcome(caller, contextId=context)

        assert self.outcome(caller, contextId=context) == self.outcome(caller, taskId=task) == task
        assert self.outcome(caller) is None
        assert self.outcome(caller, contextId=alpha.agree(beta)) is None

    def test_that_went_on_with_a_task(self, scene, alpha, beta):
        caller, task = scene.caller, scene.caller.ask()
        ok(beta.act("accept", task["contextId"]))
        reply(beta, task, "Which one?", "request")

        assert {self.outcome(caller, taskId=task["id"]) for _ in range(2)} == {task["id"]}
        assert self.outcome(caller, contextId=task["contextId"]) is None
        assert self.outcome(caller) is None
        assert len(caller.get(task)["history"]) == 3

    def test_does_not_bring_back_a_deleted_push_config(self, scene):
        caller, push = scene.caller, {"url": URL, "id": "mine"}
        task = self.outcome(caller, push=push)
        caller.result("DeleteTaskPushNotificationConfig", taskId=task, id="mine")

        assert self.outcome(caller, push=push) == task
        assert caller.result("ListTaskPushNotificationConfigs", taskId=task)["configs"] == []

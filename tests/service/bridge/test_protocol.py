"""The wire: cards, credentials, versions, parts, lists, and the shape of every refusal."""

import json
import uuid
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contracts.tasks import snapshots
from core.actors import Actor, Kind
from tests.support.bridge.caller import AT_ONCE, REST, Caller, fault, message, reply, state
from tests.support.peer import http, new_address, ok

CARD = "/.well-known/agent-card.json"


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


def fetch(url, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return http.get(url, headers={"X-Forwarded-For": new_address(), **named})


def test_a_card_is_public_and_serves_both_versions(instance, caller, beta):
    ok(beta.patch("/agents/me", {"capabilities": ["billing"]}))

    both = fetch(caller.base + CARD + "/", Host="elsewhere.example")
    strict = ok(fetch(caller.base.replace("beta", "BETA") + CARD, A2A_Version="1.0"))

    card = ok(both)
    assert [each["url"] for each in strict["supportedInterfaces"]] == [card["url"], caller.base]
    assert card.keys() - strict.keys() == {
        "url",
        "preferredTransport",
        "protocolVersion",
        "security",
    }
    assert (card["url"], card["skills"][0]["id"]) == (f"{caller.base}/rpc", "billing")
    assert not any(private in both.text for private in (beta.id, "tests"))
    assert (both.headers["Cache-Control"], both.headers["Vary"]) == ("max-age=300", "A2A-Version")
    assert fetch(caller.base + CARD, If_None_Match=both.headers["ETag"]).status_code == 304
    assert fault(fetch(f"{instance.url}/a2a/nobody{CARD}")) == (404, "NOT_FOUND")


def test_a_hidden_card_is_for_known_callers_and_strangers_are_limited(caller, beta):
    ok(beta.patch("/agents/me", {"hide_card": True}))
    address = new_address()

    statuses = [fetch(caller.base + CARD, X_Forwarded_For=address).status_code for _ in range(62)]
    known = http.get(caller.base + CARD, headers=caller.headers)

    assert (statuses[0], set(statuses)) == (404, {404, 429})
    assert (known.status_code, known.headers["Cache-Control"]) == (200, "private, max-age=300")


def test_a_stranger_gets_401_and_a_dead_token_is_put_on_its_agents_record(instance, caller, alpha):
    ok(alpha.post(f"/agents/me/tokens/{caller.token['id']}/revoke"))
    revoked = caller.try_ask()
    del caller.headers["Authorization"]
    bare = caller.try_ask()
    caller.binding, caller.headers["Authorization"] = "rest", "bearer a2at_guess"
    wrong = caller.try_ask()

    assert [fault(each) for each in (revoked, bare, wrong)] == [
        (-32000, "KEY_DEACTIVATED"),
        (-32000, "MISSING_HEADERS"),
        (401, "INVALID_KEY"),
    ]
    for each in (revoked, bare, wrong):
        assert (each.status_code, each.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (revoked.json()["id"], wrong.json()["error"]["status"]) == (7, "UNAUTHENTICATED")
    entry = instance.audit("agent_id", alpha.id)[-1]
    assert (entry["actor_kind"], entry["key_id"]) == ("stranger", caller.token["id"])


def test_a_signed_request_is_taken_once(alpha, beta):
    caller = Caller(alpha, beta, "rest")
    request = caller.signed(caller.asking())

    def send(content=request.content):
        return http.post(request.url, content=content, headers=request.headers)

    assert fault(send(request.content.replace(b"hello", b"jello"))) == (401, "INVALID_SIGNATURE")
    assert state(ok(send())) == "SUBMITTED"
    assert fault(send()) == (401, "NONCE_REPLAY")


def test_every_fault_has_the_protocols_code_and_shape(instance, caller, alpha, gamma):
    def rpc(method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": "x", "method": method, "params": params})

    def sending(said="hi", **fields):
        return rpc("SendMessage", message=message(said, **fields))

    def post(body, version="", base=caller.base):
        headers = caller.headers | {"A2A-Version": version}
        return http.post(f"{base}/rpc/", content=body, headers=headers)

    nothing, file = str(uuid.uuid4()), [{"kind": "file", "file": {"name": "x"}}]
    for body, version, expected, named in [
        ("{", "", -32700, "line 1"),
        (b"\xff", "", -32700, "UTF-8"),
        ("[]", "", -32600, "batch"),
        ('{"jsonrpc": "1.0", "method": "GetTask"}', "", -32600, "jsonrpc"),
        ('{"jsonrpc": "2.0", "method": "GetTask", "id": {}}', "", -32600, "id"),
        ('{"jsonrpc": "2.0", "method": "GetTask", "params": []}', "", -32602, "params"),
        (sending({"rows": "x" * 60_000}), "", -32602, "51200 bytes"),
        (sending(metadata={"text": "x" * 60_000}), "", -32602, "as a file"),
        (rpc("GetTask", id=nothing, text="x" * 60_000), "", -32602, "51200 bytes"),
        (sending(parts=[{"text": "a", "url": "x"}]), "", -32602, "exactly one"),
        (rpc("Fly"), "", -32601, "Fly"),
        (rpc("tasks/get", id=nothing), "1.0.1", -32601, "tasks/get"),
        (rpc("GetTask", id=nothing), "0.3", -32601, "GetTask"),
        (rpc("GetTask", id=nothing), "2.0", -32009, "2.0"),
        (rpc("GetTask", id="no-uuid"), "1.0.1", -32001, "no such task"),
        (rpc("GetTask"), "", -32602, "id is required"),
        (rpc("GetTask", id=nothing, history_length=-1), "", -32602, "historyLength"),
        (rpc("GetExtendedAgentCard"), "", -32004, "extended"),
        (rpc("ListTasks", pageSize=101), "", -32602, "pageSize"),
        (rpc("ListTasks", pageToken="1_x"), "", -32602, "pageToken"),
        (rpc("ListTasks", status="DONE"), "", -32602, "status"),
        (rpc("ListTasks", statusTimestampAfter="soon"), "", -32602, "statusTimestampAfter"),
        (rpc("SendMessage"), "", -32602, "message is required"),
        (sending(messageId=""), "", -32602, "message.messageId"),
        (sending(role="ROLE_AGENT"), "", -32602, "message.role"),
        (sending([]), "", -32602, "message.parts"),
        (sending([{"text": "a", "data": {}}]), "", -32602, "message.parts[0]"),
        (sending([{"text": "a"}, {"raw": "?"}]), "", -32602, "message.parts[1].raw must be base64"),
        (sending(extensions=[1]), "", -32602, "message.extensions must be an array of strings"),
        (sending(contextId="invented"), "", -32602, "Leave out contextId"),
        (sending(contextId=alpha.agree(gamma)), "", -32602, "Leave out contextId"),
        (sending(taskId=nothing), "", -32001, "no such task"),
        (
            rpc("message/send", message=message(file, role="user")),
            "",
            -32602,
            "one of bytes and uri",
        ),
        (rpc("tasks/pushNotificationConfig/set"), "", -32602, "taskId is required"),
    ]:
        response = post(body, version)
        assert (response.status_code, fault(response)[0]) == (200, expected), body
        assert named in response.json()["error"]["message"]
    assert post(sending(role="")).json()["id"] == "x"
    assert post(sending(role="")).json()["error"]["data"][1]["fieldViolations"] == [
        {"field": "message.role", "description": "message.role must be ROLE_USER."}
    ]
    assert "itself" in post(sending(), base=f"{instance.url}/a2a/{alpha.name}").text
    assert fault(post(sending(), base=f"{instance.url}/a2a/nobody")) == (-32601, "NOT_FOUND")
    for path, status, reason in [
        (f"{caller.base}/tasks/{nothing}", 404, "TASK_NOT_FOUND"),
        (f"{caller.base}/tasks?A2A-Version=0.3", 400, "VERSION_NOT_SUPPORTED"),
        (f"{caller.base}/tasks?pageSize=0", 400, "INVALID_PARAMS"),
        (f"{caller.base}/message:send", 404, "METHOD_NOT_FOUND"),
        (f"{instance.url}/a2a/%00%ff/tasks", 404, "METHOD_NOT_FOUND"),
        (f"{instance.url}/a2a/", 404, "METHOD_NOT_FOUND"),
        (f"{instance.url}/a2a", 404, "METHOD_NOT_FOUND"),
    ]:
        response = http.get(path, headers=caller.headers)
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (status, status)
        assert error["details"][0]["reason"] == reason


def test_parts_and_content_convert_both_ways(caller, alpha, beta):
    contract = alpha.agree(beta)
    mix = [{"text": "a", "mediaType": "text/plain"}, {"data": 3}]
    for parts, content in [
        ([{"text": "nul \0 and é"}], {"text": "nul \0 and é"}),
        ([{"data": {"n": 2**70}}], {"n": 2**70}),
        ([{"data": [1]}], [1]),
        ([{"text": "a", "mediaType": "text/markdown", "metadata": {"n": 1}}], {"text": "a"}),
        ([{"data": {"text": "x"}}], {"text": "x"}),
        ([{"data": []}], []),
        ([{"data": {"match": None}}], {"match": None}),
        ([{"data": {"type": "spam"}}], {"type": "spam"}),
        ([{"url": "urn:example:a"}], {"parts": [{"url": "urn:example:a"}]}),
        ([{"data": "word"}], {"parts": [{"data": "word"}]}),
        (mix, {"parts": mix}),
        ([{"text": "a"}, {"text": ""}], {"parts": [{"text": "a"}, {"text": ""}]}),
    ]:
        task = caller.ask(parts, contextId=contract)
        request = beta.messages(contract)[-1]
        assert request["content"] == content
        reply(beta, task, content, extras=request["extras"])
        assert caller.get(task)["artifacts"][0]["parts"] == task["history"][0]["parts"] == parts
    for content, is_parts in [
        ({"parts": [{"url": "https://files.example/a"}, {"raw": "aGk="}]}, True),
        ({"parts": [{"raw": "not base64!"}]}, False),
        ({"parts": [{"text": "bolt", "count": 4}]}, False),
        ({"parts": ["bolt"]}, False),
        ({"parts": []}, False),
        ({"text": "a", "more": 1}, False),
    ]:
        task = caller.ask(contextId=contract)
        reply(beta, task, content)
        expected = content["parts"] if is_parts else [{"data": content}]
        assert caller.get(task)["artifacts"][0]["parts"] == expected


def test_a_request_may_be_written_loosely(caller, alpha, beta):
    loose = {"message_id": "m", "role": 1, "task_id": "", "parts": [{"text": "hi", "url": None}]}
    loose["context_id"] = f" {alpha.agree(beta).upper()} "
    body = {"message": loose, "configuration": {"return_immediately": True}, "unknown": 1}

    response = http.post(
        f"{caller.base}/message:send",
        content=b"\xef\xbb\xbf" + json.dumps(body).encode(),
        headers=caller.headers | {"Content-Type": "application/a2a+json"},
    )

    assert (state(ok(response)), response.headers["Content-Type"]) == (
        "WORKING",
        "application/a2a+json",
    )


@pytest.mark.parametrize(("path", "expected"), [("/rpc", -32005), ("/message:send", 400)])
def test_a_body_must_have_the_media_type_of_json(caller, path, expected):
    headers = caller.headers | {"Content-Type": "text/plain"}

    error = http.post(caller.base + path, content="hello", headers=headers).json()["error"]

    assert error["code"] == expected
    assert (error.get("data") or error["details"])[0]["reason"] == "CONTENT_TYPE_NOT_SUPPORTED"


@pytest.mark.parametrize("slash", ["", "/"])
def test_an_agents_bare_address_takes_json_rpc_and_gives_the_card(instance, caller, slash):
    answer = http.post(caller.base + slash, content=caller.asking().content, headers=caller.headers)

    assert state(ok(answer)["result"]) == "SUBMITTED"
    card = ok(fetch(caller.base + slash + CARD))
    assert (
        ok(fetch(caller.base + slash)) == ok(fetch(f"{caller.base}/.well-known/agent.json")) == card
    )
    lost = fetch(f"{instance.url}/a2a{CARD}")
    assert (lost.status_code, "last slash" in lost.text) == (404, True)


def test_terms_are_read_in_either_spelling_and_cannot_name_the_invitees(caller, alpha, beta, gamma):
    terms = {"title": "", "maxTurns": 4.0, "message_schema": {"type": "object"}}

    made = alpha.contract(caller.ask(terms=terms | {"invitees": [gamma.name]})["contextId"])

    assert (made["title"], made["max_turns"]) == (f"A2A request from {alpha.name}", 4)
    assert made["message_schema"] == {"type": "object"}
    assert {each["agent"]["name"] for each in made["participants"]} == {alpha.name, beta.name}


def test_only_as_much_history_is_read_as_is_shown(caller, alpha, beta):
    contract = alpha.agree(beta)
    asked = [caller.ask(name, contextId=contract) for name in "ab"]
    for step in "123":
        for task, name in zip(asked, "ab", strict=True):
            reply(beta, task, name + step, "update")

    def texts(stories):
        return [[json.loads(each.content)["text"] for each in story.messages] for story in stories]

    asker, agent = (Actor(Kind.AGENT, each.name, UUID(each.id)) for each in (alpha, beta))
    listed = snapshots.of_caller(asker, agent.id, snapshots.TaskFilter(), None, 10, last=2)
    assert texts(listed.snapshots) == [["b2", "b3"], ["a2", "a3"]]
    assert [each["request"]["content"]["text"] for each in ok(beta.get("/tasks"))["data"]] == [
        *"ab"
    ]


@pytest.mark.parametrize("binding", ["rpc", "rest"])
def test_tasks_are_listed_by_their_last_change_in_pages(alpha, beta, binding):
    caller, contract = Caller(alpha, beta, binding), alpha.agree(beta)
    oldest, middle = (caller.ask(contextId=contract) for _ in range(2))
    held = caller.ask()
    reply(beta, oldest)

    def ids(**params):
        return [each["id"] for each in caller.result("ListTasks", **params)["tasks"]]

    first = caller.result("ListTasks", pageSize=2)
    last = caller.result("ListTasks", pageSize=2, pageToken=first["nextPageToken"])
    assert [each["id"] for each in first["tasks"]] == [oldest["id"], held["id"]]
    assert last == {
        "tasks": [caller.get(middle)],
        "nextPageToken": "",
        "pageSize": 2,
        "totalSize": 3,
    }
    assert "artifacts" not in first["tasks"][0]
    assert caller.result("ListTasks", includeArtifacts=True)["tasks"][0] == caller.get(oldest)
    assert ids(contextId=contract, status="TASK_STATE_WORKING") == [middle["id"]]
    assert ids(statusTimestampAfter=held["status"]["timestamp"])[:2] == [oldest["id"], held["id"]]
    assert ids(statusTimestampAfter="2999-01-01T00:00:00Z") == ids(contextId="unknown") == []


def test_no_value_in_any_field_breaks_the_server(caller, alpha, beta):
    contract = alpha.agree(beta, max_turns=1000)
    task = caller.ask(contextId=contract)["id"]
    scalars = st.sampled_from([None, True, -1, 1e300, 2**70, "", " ", "\0", "é" * 300, "1_", task])
    values = scalars | st.lists(scalars, max_size=1) | st.dictionaries(st.just("\0"), scalars)
    places = """id taskId pageSize pageToken status historyLength statusTimestampAfter token metadata
        message.messageId message.metadata message.parts message.taskId message.contextId
        metadata.contract.title metadata.contract.message_schema configuration.historyLength"""

    @settings(max_examples=80)
    @given(st.sampled_from(places.split()), values)
    def holds(place, value):
        params = {"id": task, "taskId": task, "message": message(), "configuration": dict(AT_ONCE)}
        *outer, name = place.split(".")
        holder = params
        for each in outer:
            holder = holder.setdefault(each, {})
        holder[name] = value
        # The others wait, or would end the task.
        others = [each for each in REST if each.startswith(("Get", "List", "Delete"))]
        for operation in ["SendMessage"] if outer else others:
            assert caller.call(operation, **params).json().get("error", {}).get("code") != -32603

    holds()

"""A client and a server on the official SDK exchange the same through the platform as directly."""

import json
import uuid

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from a2a_comms.front.thinning import NOTICE
from tests.support.bridge import strategies as random
from tests.support.bridge.caller import Caller, message, state
from tests.support.client.commands import A2A
from tests.support.client.fixtures import *  # noqa: F403
from tests.support.instance import eventually
from tests.support.peer import http, ok
from tests.system.client.sdk_servers import scripted_servers

GIVEN_UP = ["FAILED", "CANCELED", "REJECTED"]
STATES = ["COMPLETED", "COMPLETED", "INPUT_REQUIRED", "AUTH_REQUIRED", *GIVEN_UP]
PLATFORMS_OWN = ("turnsRemaining", "a2a-comms")

requests = random.having(
    {"message": random.message},
    metadata=random.metadata,
    modes=st.just(["text/plain", "image/png"]),
    extensions=random.names,
)
outcomes = random.having(
    {
        "chunks": st.lists(st.tuples(random.artifact, st.booleans()), max_size=3),
        "state": st.sampled_from(STATES),
    },
    progress=random.message,
    status=random.message,
    metadata=random.metadata,
)


@pytest.fixture(scope="module")
def servers():
    with scripted_servers() as started:
        yield started


@pytest.fixture
def fronted(background, servers, alpha, beta):
    """Starts beta's front, and returns its server."""

    def start(version="1.0", streams=True):
        server = servers[version].streaming if streams else servers[version]
        background(*A2A, "front", server.url, **beta.environment)
        return server

    return start


def status_update(name, said=None, metadata=None):
    status = {"state": f"TASK_STATE_{name}"}
    if said:
        status["message"] = said | {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT"}
    return {"statusUpdate": {"status": status} | ({"metadata": metadata} if metadata else {})}


def chunk(artifact, append=False):
    return {"artifactUpdate": {"artifact": artifact, "append": append}}


def events_of(outcome):
    events, begun = [status_update("WORKING", outcome.get("progress"))], set()
    for artifact, append in outcome["chunks"]:
        events.append(chunk(artifact, append and artifact["artifactId"] in begun))
        begun.add(artifact["artifactId"])
    return [
        *events,
        status_update(outcome["state"], outcome.get("status"), outcome.get("metadata")),
    ]


def in_legacy(event):
    [(name, fields)] = event.items()
    if name == "wait":
        return event
    if name == "artifactUpdate":
        return {name: fields | {"artifact": random.in_legacy(fields["artifact"])}}
    status = dict(fields["status"], state=state(fields).lower().replace("_", "-"))
    if "message" in status:
        status["message"] = random.in_legacy(status["message"])
    is_final = fields.get("final", status["state"] != "working")
    return {name: fields | {"status": status, "final": is_final}}


def call(url, headers, version, request, *, streams, **fields):
    """Send a request, and return the task or the events that come back."""
    said = message(request["message"]["parts"]) | request["message"] | fields
    is_legacy = version == "0.3"
    methods = (
        ["message/send", "message/stream"] if is_legacy else ["SendMessage", "SendStreamingMessage"]
    )
    params = {
        "message": random.in_legacy(said) if is_legacy else said,
        "metadata": request.get("metadata", {}),
        "configuration": {"acceptedOutputModes": request.get("modes", [])},
    }
    extensions = {"X-" * is_legacy + "A2A-Extensions": ",".join(request.get("extensions", []))}
    body = {"jsonrpc": "2.0", "id": 1, "method": methods[streams], "params": params}
    answer = http.post(url, json=body, headers=headers | extensions | {"A2A-Version": version})
    lines = [line[5:] for line in answer.content.split(b"\n") if line.startswith(b"data:")]
    frames = list(map(json.loads, lines or [answer.content]))
    assert all("result" in each for each in frames), frames[-1]
    return [each["result"] for each in frames]


def joined(first, second):
    """Two lists of parts as one, with a text that goes on across them as one part."""
    if first and "text" in first[-1] and first[-1] | {"text": second[0].get("text")} == second[0]:
        return [
            *first[:-1],
            second[0] | {"text": first[-1]["text"] + second[0]["text"]},
            *second[1:],
        ]
    return first + second


def folded(events):
    """The task that a client has after these events."""
    task, artifacts = {"metadata": {}}, {}
    for event in events:
        event = event if "kind" in event else next(iter(event.values()))
        task["status"] = event.get("status", task.get("status"))
        task["metadata"] |= event.get("metadata", {})
        for each in event.get("artifacts") or filter(None, [event.get("artifact")]):
            if event.get("append"):
                begun = artifacts[each["artifactId"]]
                more = begun.get("metadata", {}) | each.get("metadata", {})
                each = begun | {"parts": joined(begun["parts"], each["parts"])}
                each |= {"metadata": more} if more else {}
            artifacts[each["artifactId"]] = each
    said = task["status"].get("message", {})
    return {
        "state": task["status"]["state"],
        "status": {name: said[name] for name in said.keys() - {"taskId", "contextId"}},
        "artifacts": list(artifacts.values()),
        "metadata": {k: v for k, v in task["metadata"].items() if k not in PLATFORMS_OWN},
    }


def kept(url, headers, version, events):
    """The agent's messages in the history of the task that these events are about."""
    first = events[0] if "kind" in events[0] else events[0]["task"]
    method = "tasks/get" if version == "0.3" else "GetTask"
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"id": first["id"]}}
    task = ok(http.post(url, json=body, headers=headers | {"A2A-Version": version}))["result"]
    return [each | {"taskId": None, "contextId": None} for each in task["history"][1:]]


def received(seen):
    """What the server got, without the ids that differ between any two calls."""
    own = {k: v for k, v in seen["metadata"].items() if k not in PLATFORMS_OWN}
    ids = dict.fromkeys(["messageId", "taskId", "contextId"])
    beside = [seen[name] for name in ("request metadata", "output modes", "extensions")]
    return seen["message"] | ids | {"metadata": own}, *beside


def is_blank(request):
    [first, *more] = request["message"]["parts"]
    return not more and not first.get("text", "no text").strip()


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_random_exchange_is_the_same(fronted, alpha, beta, version, streams):
    server, caller = fronted(version, streams), Caller(alpha, beta)
    draft = {"artifactId": "a", "parts": [{"text": "Hel"}]}
    more = {"artifactId": "a", "parts": [{"text": "lo"}, {"text": " apart"}]}

    @settings(max_examples=12)
    @given(requests, outcomes, st.booleans())
    @example(
        {
            "message": {
                "parts": [{"data": {"text": "x"}, "metadata": {"adk_type": "function_call"}}]
            }
        },
        {"chunks": [(draft, False), (more, streams)], "state": "AUTH_REQUIRED"},
        True,
    )
    def holds(request, outcome, caller_streams):
        assume(not is_blank(request))
        if not streams:  # A caller that cannot stream is not told what was appended either.
            outcome = outcome | {"chunks": [(each, False) for each, _ in outcome["chunks"]]}
        if outcome["state"] in GIVEN_UP or not outcome["chunks"]:
            # The platform gives a reason for any failure, and looks for an answer in the history.
            outcome = {"status": {"parts": [{"text": "So it ends"}]}} | outcome
        events, contract = events_of(outcome), alpha.agree(beta)
        server.script(contract, list(map(in_legacy, events)) if version == "0.3" else events)
        posing = request["message"].get("metadata", {}) | {"a2a-comms": {"contract_id": contract}}

        rpc = f"{server.url}/deep/rpc"
        direct = call(rpc, {}, version, request, streams=streams, metadata=posing)
        through = call(
            caller.base,
            caller.headers,
            version,
            request,
            streams=caller_streams,
            contextId=contract,
        )

        first, second = map(received, server.seen(contract))
        assert second == first
        assert folded(through) == folded(direct)
        if "progress" in outcome:
            [said] = kept(rpc, {}, version, direct)[:1]
            others = [*folded(direct)["artifacts"], folded(direct)["status"]]
            is_repeated = said["parts"] in [each.get("parts") for each in others]
            assert is_repeated or kept(caller.base, caller.headers, version, through)[0] == said

    holds()


def answer_to(server, alpha, beta, events, **terms):
    """The task as a stock client has it, and the content as a plain caller has it."""
    caller, contract = Caller(alpha, beta), alpha.agree(beta, **terms)
    server.script(contract, events)
    task = caller.result("SendMessage", message=message(contextId=contract))["task"]
    answer = ok(alpha.get(f"/tasks/{task['id']}"))["answer"]
    return task, answer and answer["content"]


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
def test_thousands_of_chunks_are_one_text(fronted, alpha, beta, streams):
    # The SDK of 0.3 is what Strands uses, and takes less time for each chunk.
    texts = [f"{number:04}" for number in range(3400 if streams else 200)]
    chunks = [chunk({"artifactId": "a", "parts": [{"text": t}]}, t != "0000") for t in texts]
    events = list(map(in_legacy, [*chunks, status_update("COMPLETED")]))

    task, content = answer_to(fronted("0.3", streams), alpha, beta, events)

    assert content == {"text": "".join(texts)}
    # Without a stream they might be separate texts, so a stock client gets what it would directly.
    apart = [{"text": each} for each in texts]
    assert task["artifacts"][0]["parts"] == ([content] if streams else apart)


def test_a_long_status_leaves_the_content_as_it_is(fronted, alpha, beta):
    server, said = fronted(), [{"text": random.LONG, "mediaType": "text/markdown"}]
    result = {"artifactId": "a", "parts": [{"data": {"sum": 42}}]}
    events = [chunk(result), status_update("COMPLETED", {"parts": said})]

    task, content = answer_to(server, alpha, beta, events)
    assert (task["artifacts"], task["status"]["message"]["parts"]) == ([result], said)
    assert content == {"sum": 42}

    schema = {"type": "object", "properties": {"sum": {"type": "number"}}}
    terms = {"message_schema": schema | {"required": []}}
    assert answer_to(server, alpha, beta, events, **terms)[1] == {"sum": 42}


def test_an_answer_is_found_wherever_it_is_and_never_invented(fronted, alpha, beta):
    server, done = fronted(), status_update("COMPLETED")
    steps = [status_update("WORKING", {"parts": [{"text": each}]}) for each in ("Looking", "42")]
    bare = {"parts": [{"text": "42"}], "metadata": {"n": 1}, "extensions": ["urn:example:a"]}

    task, content = answer_to(server, alpha, beta, [*steps, done])
    assert task["artifacts"][0]["parts"] == [content] == [{"text": "42"}]
    assert [each["parts"][0]["text"] for each in task["history"]] == ["hello", "Looking", "42"]

    said = bare | {"messageId": "m", "role": "ROLE_AGENT"}
    task, content = answer_to(server, alpha, beta, [{"message": said}])
    assert [
        {name: each[name] for name in bare} for each in (*task["artifacts"], task["history"][-1])
    ] == [bare] * 2

    for name in ("COMPLETED", "INPUT_REQUIRED"):
        task, content = answer_to(server, alpha, beta, [status_update(name)])
        assert (state(task), content, len(task["history"])) == (name, None, 1)
        assert "artifacts" not in task
        assert "message" not in task["status"]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_follow_up_keeps_the_artifacts_from_before_its_question(fronted, alpha, beta, version):
    server, caller, contract = fronted(version), Caller(alpha, beta), alpha.agree(beta)
    write = in_legacy if version == "0.3" else dict

    def step(text, name, **ids):
        said = [
            chunk({"artifactId": "a", "parts": [{"text": each}]}, append=each != "H")
            for each in text
        ]
        events = [*said, status_update(name, {"parts": [{"text": name}]})]
        server.script(contract, list(map(write, events)))
        return caller.result("SendMessage", message=message(contextId=contract, **ids))["task"]

    asking = step("Half", "AUTH_REQUIRED")
    done = step(" and the rest", "COMPLETED", taskId=asking["id"])

    assert (state(asking), state(done)) == ("AUTH_REQUIRED", "COMPLETED")
    assert done["artifacts"] == [{"artifactId": "a", "parts": [{"text": "Half and the rest"}]}]


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
def test_a_follow_ups_stream_repeats_nothing_from_before_it(fronted, alpha, beta, streams):
    server, caller, contract = fronted("1.0", streams), Caller(alpha, beta), alpha.agree(beta)
    old, new = ({"artifactId": each, "parts": [{"text": each}]} for each in ("old", "new"))
    server.script(
        contract, [chunk(old), status_update("INPUT_REQUIRED", {"parts": [{"text": "?"}]})]
    )
    task = caller.result("SendMessage", message=message(contextId=contract))["task"]
    server.script(contract, [chunk(new), status_update("COMPLETED")])

    with caller.stream("SendStreamingMessage", message=message("Yes", taskId=task["id"])) as events:
        first, *later = events

    assert [each["parts"] for each in first["task"]["history"]] == [[{"text": "Yes"}]]
    assert folded([first, *later])["artifacts"] == [new]
    assert caller.get(task)["artifacts"] == [old, new]


def test_any_data_is_a_result(fronted, alpha, beta):
    server = fronted()

    for data in ([], {"match": None}, {"type": "spam"}, {"text": "x"}):
        result = chunk({"artifactId": "a", "parts": [{"data": data}]})
        task, content = answer_to(server, alpha, beta, [result, status_update("COMPLETED")])
        assert (task["artifacts"][0]["parts"], content) == ([{"data": data}], data)


def saying(*parts):
    return status_update("WORKING", {"parts": list(parts)})


RESULT = {"artifactId": "a", "parts": [{"text": "Approved"}]}
FINISH = [chunk(RESULT), status_update("COMPLETED")]


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
def test_what_the_agent_said_before_its_result_is_kept(fronted, alpha, beta, streams):
    server, report = fronted("1.0", streams), [{"text": "Report"}, {"raw": "AAAA"}]
    events = [saying(*report), saying(*RESULT["parts"]), *FINISH]

    task, content = answer_to(server, alpha, beta, events)
    assert [each["parts"] for each in task["history"][1:]] == [report, RESULT["parts"]]
    assert (task["artifacts"], content) == ([RESULT], {"text": "Approved"})
    assert "a2a-comms" not in task["metadata"]

    task, content = answer_to(server, alpha, beta, events, max_file_bytes=0)
    assert (content, task["metadata"]["a2a-comms"]) == ({"text": "Approved"}, {"notice": NOTICE})

    task, _ = answer_to(
        server, alpha, beta, [saying({"text": "No quota"}), status_update("FAILED")]
    )
    assert (state(task), task["history"][1]["parts"]) == ("FAILED", [{"text": "No quota"}])


def test_a_stream_has_each_remark_once_and_the_metadata_of_an_artifacts_event(fronted, alpha, beta):
    server, caller, contract = fronted(), Caller(alpha, beta), alpha.agree(beta)
    cited = {"artifactUpdate": {"artifact": RESULT, "metadata": {"cites": "urn:example:a"}}}
    said = [{"text": "Looking"}, {"data": {"found": 1}}]
    server.script(contract, [saying(said[0]), {"wait": {}}, saying(said[1]), cited, FINISH[1]])

    remarks, metadata = [], []
    with caller.stream("SendStreamingMessage", message=message(contextId=contract)) as events:
        for event in events:
            if remark := event.get("statusUpdate", {}).get("status", {}).get("message"):
                remarks += remark["parts"]
                server.release(contract)
            if "artifactUpdate" in event:
                metadata.append(event["artifactUpdate"]["metadata"])

    assert (remarks, metadata) == (said, [{"cites": "urn:example:a"}])


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_task_that_goes_on_without_an_answer_to_its_question_is_followed(
    fronted, alpha, beta, version, streams
):
    server, caller, contract = fronted(version, streams), Caller(alpha, beta), alpha.agree(beta)
    asking = status_update("AUTH_REQUIRED", {"parts": [{"text": "Sign in"}]})
    asking["statusUpdate"] |= {"final": False} if version == "0.3" else {}
    events = [saying({"text": "Trying"}), asking, {"wait": {}}, *FINISH]
    server.script(contract, list(map(in_legacy, events)) if version == "0.3" else events)

    task = caller.result("SendMessage", message=message(contextId=contract))["task"]
    assert state(task) == "AUTH_REQUIRED"
    server.release(contract)
    eventually(lambda: state(caller.get(task)) == "COMPLETED")

    done = caller.get(task)
    said = [each["parts"][0]["text"] for each in done["history"]]
    assert (done["artifacts"], said) == ([RESULT], ["hello", "Trying", "Sign in", "Approved"])
    assert len(server.seen(contract)) == 1


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "polled"])
def test_a_bare_question_can_follow_another(fronted, alpha, beta, streams):
    server, caller = fronted("1.0", streams), Caller(alpha, beta)
    first, _ = answer_to(server, alpha, beta, [status_update("INPUT_REQUIRED")])
    server.script(first["contextId"], [chunk(RESULT), status_update("INPUT_REQUIRED")])

    second = caller.result("SendMessage", message=message(taskId=first["id"]))["task"]

    assert (state(second), second["artifacts"]) == ("INPUT_REQUIRED", [RESULT])


def test_a_task_that_ends_as_unknown_fails_with_that_reason(fronted, alpha, beta):
    task, _ = answer_to(fronted("0.3"), alpha, beta, [in_legacy(status_update("UNKNOWN"))])

    assert state(task) == "FAILED"
    assert "state unknown" in task["status"]["message"]["parts"][0]["text"]


def test_the_answer_to_a_request_that_was_followed_up_stays_in_the_history(fronted, alpha, beta):
    server, caller, contract = fronted(), Caller(alpha, beta), alpha.agree(beta)
    done = status_update("COMPLETED", {"parts": [{"text": "Done"}]})
    server.script(contract, [{"wait": {}}, chunk(RESULT), done])
    task = caller.ask(contextId=contract)
    eventually(lambda: server.seen(contract))
    caller.ask("And more", taskId=task["id"])

    server.release(contract)
    eventually(lambda: state(caller.get(task)) == "COMPLETED")

    said = [each["parts"][0]["text"] for each in caller.get(task)["history"]]
    assert said == ["hello", "And more", "Approved", "Approved"]


def test_metadata_named_contract_is_passed_on_unless_it_is_only_terms(fronted, alpha, beta):
    server, caller, contract = fronted(), Caller(alpha, beta), alpha.agree(beta)
    own = {"contract": {"number": "C-17", "title": "Lease"}}

    for metadata in (own, {"contract": {"title": "Lease"}}):
        caller.result("SendMessage", message=message(contextId=contract), metadata=metadata)

    assert [each["request metadata"] for each in server.seen(contract)] == [own, {}]

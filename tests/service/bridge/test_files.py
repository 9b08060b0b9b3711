"""Files and long text through the bridge, in both directions."""

import base64
import hashlib
import json
import random
import tracemalloc
from uuid import UUID

import pytest
from django.core import signing

from a2a.bridge import objects
from a2a.bridge.files import outgoing
from contracts.files import downloads, storage
from contracts.messages import redaction
from contracts.models import File
from contracts.tasks import snapshots
from core import chunks
from core.actors import Actor, Kind
from core.scopes import acting_as
from tests.support.bridge.caller import Caller, fault, message, reply, state
from tests.support.bridge.strategies import LONG, in_legacy
from tests.support.files import stored_copy, upload
from tests.support.peer import http, new_address, ok

MIB = 2**20
BYTES = random.Random(1).randbytes(300_001)


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


def actor_of(agent):
    return Actor(Kind.AGENT, agent.name, UUID(agent.id), request_id="r", key_id=agent.key_id)


def raw(data, **labels):
    return {"raw": base64.b64encode(data).decode(), **labels}


def fetch(url):
    return http.get(url, headers={"X-Forwarded-For": new_address()})


@pytest.mark.parametrize("binding", ["rpc", "rest", "0.3"])
def test_a_file_and_a_long_text_pass_both_ways_in_every_operation(alpha, beta, binding):
    caller, contract = Caller(alpha, beta, binding), alpha.agree(beta)
    parts = [{"text": LONG}, raw(BYTES, filename="../é.pdf", mediaType="application/pdf")]
    parts = in_legacy({"parts": parts})["parts"] if binding == "0.3" else parts
    said = message(parts, contextId=contract)

    with caller.stream("SendStreamingMessage", message=said) as events:
        task = (first := next(events)).get("task", first)
        [request] = beta.messages(contract)
        reply(beta, task, request["content"], files=request["files"])
        update, end = events

    pdf, text = request["files"]
    assert (request["content"], request["extras"]) == ({"text_file": text["sha256"]}, None)
    assert (pdf["name"], pdf["media_type"]) == ("../é.pdf", "application/pdf")
    assert beta.get(f"/contracts/{contract}/files/{pdf['sha256']}").content == BYTES
    assert update.get("artifactUpdate", update)["artifact"]["parts"] == parts
    assert (task["history"][0]["parts"], state(end).lower()) == (parts, "completed")
    repeat = caller.result("SendMessage", message=said)
    assert repeat.get("task", repeat) == (done := caller.get(task))
    assert done["artifacts"][0]["parts"] == parts
    if binding != "0.3":
        assert caller.result("ListTasks", includeArtifacts=True)["tasks"] == [done]


def test_a_held_request_keeps_its_files_and_a_handler_its_text(caller, beta):
    parts = [raw(b"", mediaType="image/png"), {"text": "What is this?"}, raw(b"four")]

    task = caller.ask(parts)

    assert task["history"][0]["parts"] == caller.get(task)["history"][0]["parts"] == parts
    ok(beta.act("accept", task["contextId"]))
    [request] = beta.messages(task["contextId"])
    assert request["content"] == {"text": "What is this?"}
    assert [(each["name"], each["size"]) for each in request["files"]] == [
        ("file.png", 0),
        ("file", 4),
    ]


def test_the_largest_file_of_a_request_comes_back_as_raw(caller):
    parts = [raw(bytes(10 * MIB), filename="zeros")]

    is_same = caller.ask(parts)["history"][0]["parts"] == parts

    assert is_same


def test_a_repeat_with_another_file_is_refused(caller):
    caller.ask([raw(b"one", filename="a")], messageId="m")

    refused = caller.try_ask([raw(b"two", filename="a")], messageId="m")

    assert fault(refused) == (-32602, "IDEMPOTENCY_MISMATCH")


def test_what_passes_a_limit_is_refused_with_its_name(caller, alpha, beta):
    without_files = {"contextId": alpha.agree(beta, max_file_bytes=0)}

    for refused, named in [
        (caller.try_ask([raw(bytes(10 * MIB + 1))]), "A2A_INLINE_FILE_BYTES"),
        (caller.try_ask([raw(b"x")] * 21), "A2A_FILES_PER_MESSAGE"),
        (caller.try_ask([raw(b"x")], **without_files), "takes no files"),
        (caller.try_ask([raw(b"x")], terms={"maxFileBytes": 0}), "takes no files"),
        (caller.try_ask(LONG, **without_files), "Text past the limit of 51200 bytes"),
    ]:
        assert (fault(refused), named in refused.text) == ((-32602, "FILE_LIMIT"), True), (
            refused.text
        )
    assert ok(alpha.get("/tasks?role=caller"))["total"] == 0


def test_data_that_is_too_large_is_refused_before_the_files_beside_it_are_stored(caller, alpha):
    refused = caller.try_ask([{"data": {"n": 1, "text": LONG}}, raw(BYTES)])

    assert fault(refused) == (-32602, "BODY_TOO_LARGE")
    assert "Send large data as a file" in refused.text
    with acting_as(actor_of(alpha)):
        assert not File.objects.exists()


def test_a_text_file_that_is_not_utf_8_stays_a_file(caller, alpha, beta):
    task, file = caller.ask(contextId=alpha.agree(beta)), upload(beta, b"caf\xe9")

    reply(beta, task, content := {"text_file": file["sha256"]}, files=[file])

    assert caller.outcome(task)[1] == [{"data": content}, raw(b"caf\xe9", filename="a.bin")]


def test_extras_cannot_cut_a_long_text_or_pass_other_bytes_off_as_text(caller, alpha, beta):
    text, other = (upload(beta, each) for each in (LONG.encode(), b"\xff"))
    task = caller.result(
        "SendMessage",
        message=message(contextId=alpha.agree(beta)),
        configuration={"returnImmediately": True},
    )["task"]
    parts = [{"from": "text", "length": 40}, {"from": "text"}, {"from": "text_file"}]

    content = {"text_file": text["sha256"]}
    reply(beta, task, content, files=[text, other], extras={"message": {"parts": parts}})

    [artifact] = caller.get(task)["artifacts"]
    assert artifact["parts"] == [{"text": LONG}, {"text": ""}, raw(b"\xff")]


def test_under_a_schema_the_caller_is_told_that_only_the_content_was_passed_on(caller, alpha, beta):
    contract = alpha.agree(beta, message_schema={"type": "object"})

    task = caller.ask([{"text": "a", "metadata": {"unchecked": "words"}}], contextId=contract)

    assert "only the content" in task["metadata"]["notice"]
    assert "unchecked" not in json.dumps(beta.messages(contract))


def test_a_file_that_the_store_has_lost_is_refused_with_the_reason(caller, alpha, beta):
    task = caller.ask(messageId="m", contextId=(contract := alpha.agree(beta)))
    reply(beta, task, files=[file := upload(beta, b"lost")])
    storage.store().delete(downloads.find(actor_of(beta), contract, file["sha256"]).storage_name)

    for operation in ("SendMessage", "SendStreamingMessage"):
        answer = caller.call(operation, message=message(messageId="m", contextId=contract))
        assert "no longer has this file" in answer.text
    assert "no longer has this file" in caller.call("GetTask", id=task["id"]).text


def test_a_file_that_has_changed_in_the_store_is_never_passed_on(instance, caller, alpha, beta):
    task = caller.ask(contextId=alpha.agree(beta))
    reply(beta, task, files=[upload(beta, b"good")])
    stored_copy(instance, beta, b"good").write_bytes(b"evil")

    assert "copy of this file is damaged" in caller.call("GetTask", id=task["id"]).text


class TestTheUrlOfALargeFile:
    DATA = b"large" * (2 * MIB) + b"!"

    @pytest.fixture
    def answer(self, caller, alpha, beta):
        task = caller.ask(contextId=alpha.agree(beta))
        sent = reply(beta, task, files=[upload(beta, self.DATA, media_type="text/html")])
        _, part = caller.outcome(task)[1]
        return sent, part

    def test_works_with_no_credential_until_the_one_that_got_it_is_revoked(
        self, answer, caller, alpha
    ):
        _, part = answer

        got = fetch(part["url"])
        ok(alpha.post(f"/agents/me/tokens/{caller.token['id']}/revoke"))

        assert part | {"url": 0} == {"url": 0, "filename": "a.bin", "mediaType": "text/html"}
        assert hashlib.sha256(got.content).digest() == hashlib.sha256(self.DATA).digest()
        assert got.headers["Content-Type"] == "application/octet-stream"
        assert fault(fetch(part["url"])) == (404, "NOT_FOUND")

    def test_ends_with_its_own_message(self, answer, beta, shell):
        sent, part = answer
        ok(beta.send(sent["contract_id"], {"text": "Again"}, files=sent["files"]))

        redaction.redact(shell, sent["contract_id"], sent["id"], "a secret")

        assert fault(fetch(part["url"])) == (404, "NOT_FOUND")

    def test_cannot_be_made_by_an_outsider_and_does_not_last(self, answer, monkeypatch):
        address, ticket = answer[1]["url"].split("?ticket=")
        salt = "a2a.bridge.files.links"
        named = signing.loads(ticket, salt=salt)
        forged, renewed = (signing.dumps(named, key, salt) for key in ("a guess", None))
        monkeypatch.setattr(signing.TimestampSigner, "timestamp", lambda _: signing.b62_encode(1))

        tickets = [renewed, forged, signing.dumps(named, salt=salt), ""]

        statuses = [fetch(f"{address}?ticket={each}").status_code for each in tickets]
        assert statuses == [200, 404, 404, 404]


def test_a_task_with_many_files_is_never_in_memory_as_a_whole(caller, alpha, beta):
    task = caller.ask(contextId=alpha.agree(beta))
    file = upload(beta, b"x" * (4 * MIB))
    reply(beta, task, {"text_file": file["sha256"]}, files=[file] * 4)
    reader = actor_of(alpha)
    snapshot = snapshots.get(reader, UUID(beta.id), UUID(task["id"]))

    tracemalloc.start()
    try:
        body = outgoing.write(reader, lambda: chunks.as_json(objects.task(reader, snapshot)))
        written = sum(map(len, body))
        _, most_in_memory = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert written > 40 * MIB
    assert most_in_memory < written / 5

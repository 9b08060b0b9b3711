"""Naming files in a message or a task, and reading them from its contract."""

import pytest

from contracts.models import Attachment, File
from core.actors import Actor, Kind
from core.scopes import acting_as
from tests.support.files import digest, download, send_file, some_bytes, upload
from tests.support.peer import code, ok
from tests.support.races import at_once

NAMES = ["Résumé 2027.pdf", "../../etc/passwd", ".bashrc", "a\\b", 'x"\r\nSet-Cookie: a', "😀"]


def ask(caller, agent, **fields):
    return caller.post("/tasks", {"to": agent.name, **fields})


def test_a_message_lists_its_files_wherever_it_is_read_and_keeps_names_as_text(alpha, beta):
    contract, data = alpha.agree(beta), some_bytes(7)
    entry = upload(alpha, data)
    files = [entry | {"name": name} for name in NAMES] + [entry | {"media_type": "text/x-diff"}]

    sent = ok(alpha.act("messages", contract, {"files": files}))

    assert sent["content"] == {}
    assert sent["files"] == [{"media_type": None, "size": 7} | each for each in files]
    assert beta.messages(contract) == [ok(beta.get("/events"))["data"][-1]["message"]] == [sent]
    assert ok(alpha.send(contract))["files"] == []


def test_an_outsider_who_knows_the_digest_gets_nothing_and_learns_nothing(alpha, beta, outsider):
    contract, own = alpha.agree(beta), outsider.agree(beta)
    data, nobodys = some_bytes(), some_bytes()
    send_file(alpha, contract, data)

    def answers(about):
        files = [{"sha256": digest(about), "name": "a"}]
        tries = [
            outsider.send(own, files=files),
            ask(outsider, beta, files=files),
            download(outsider, contract, about),
            download(outsider, own, about),
            download(beta, own, about),
        ]
        return [(each.status_code, each.text.replace(digest(about), "")) for each in tries]

    assert answers(data) == answers(nobodys)
    assert [status for status, _ in answers(data)] == [400, 400, 404, 404, 404]
    with acting_as(Actor(Kind.AGENT, outsider.name, outsider.id)):
        assert not File.objects.exists()
        assert not Attachment.objects.exists()


def test_an_upload_is_nobodys_to_read_until_a_message_names_it(alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    entry = upload(alpha, data)

    assert download(beta, contract, data).status_code == 404
    assert code(beta.send(contract, files=[entry])) == (400, "VALIDATION_ERROR")


def test_a_received_file_can_be_sent_on_without_an_upload(alpha, beta, gamma):
    data, onward = some_bytes(), beta.agree(gamma)
    received = send_file(alpha, alpha.agree(beta), data)

    ok(beta.send(onward, files=received["files"]))

    assert download(gamma, onward, data).content == data


def test_a_held_requests_files_reach_the_agent_only_when_it_accepts(alpha, beta, gamma):
    data, onward = some_bytes(), beta.agree(gamma)
    entry = upload(alpha, data)
    task = ok(ask(alpha, beta, files=[entry], extras={"a": 1}))
    contract = task["contract_id"]

    assert download(beta, contract, data).status_code == 404
    assert beta.send(onward, files=[entry]).status_code == 400
    assert download(alpha, contract, data).content == data

    ok(beta.act("accept", contract))
    request = ok(beta.get(f"/tasks/{task['id']}"))["request"]
    assert (request["files"][0]["sha256"], request["extras"]) == (digest(data), {"a": 1})
    assert download(beta, contract, data).content == data


def test_a_refused_file_uses_no_turn_and_leaves_no_proposal_or_answer(alpha, beta):
    unknown = [{"sha256": digest(some_bytes()), "name": "a"}]
    assert ask(alpha, beta, files=unknown).status_code == 400
    assert ok(alpha.get("/contracts"))["total"] == 0

    task = ok(ask(alpha, beta, content=[1], contract_id=alpha.agree(beta)))
    assert beta.send(task["contract_id"], reply_to=task["id"], files=unknown).status_code == 400
    assert ok(alpha.get(f"/tasks/{task['id']}")) == task


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ("a.txt", "files must be an array"),
        (["a.txt"], "files.0 must be an object"),
        ([None], "files.0 must be an object"),
        ([{"name": "a"}], "files.0.sha256 is required"),
        ([{"sha256": "ab", "name": "a"}], "files.0.sha256 must be a SHA-256"),
        ([{"sha256": "a" * 64, "name": ""}], "files.0.name cannot be blank"),
        ([{"sha256": "a" * 64, "name": "a\0"}], "NUL"),
        ([{"sha256": "a" * 64, "name": "a" * 256}], "limit of 255"),
        ([{"sha256": "a" * 64, "name": "a", "mediaType": "a/b"}], "Did you mean media_type?"),
    ],
)
def test_a_faulty_entry_is_named(alpha, beta, files, fault):
    for response in alpha.send(alpha.agree(beta), files=files), ask(alpha, beta, files=files):
        assert code(response) == (400, "VALIDATION_ERROR")
        assert fault in response.json()["error"]


def test_a_message_has_at_most_twenty_files(alpha, beta):
    contract, entry = alpha.agree(beta), upload(alpha, b"")

    refused = alpha.send(contract, files=[entry] * 21)

    assert (*code(refused), refused.json()["limit"]) == (413, "FILE_LIMIT", "A2A_FILES_PER_MESSAGE")
    assert len(ok(alpha.send(contract, files=[entry] * 20))["files"]) == 20


def test_racing_parties_never_exceed_the_contracts_bytes(alpha, beta):
    contract = alpha.agree(beta, max_file_bytes=3500)
    named = [(each, upload(each, some_bytes(1000))) for each in [alpha, beta] * 4]

    answers = at_once(*(lambda p=p, e=e: p.send(contract, files=[e]) for p, e in named))

    taken = [each.json() for each in answers if each.is_success]
    assert len(taken) == 3
    assert {each.json()["limit"] for each in answers if not each.is_success} == {"max_file_bytes"}
    ok(beta.send(contract, files=taken[0]["files"]))
    assert alpha.contract(contract)["file_bytes"] == 3000


def test_a_contract_takes_256_mib_unless_it_has_a_schema(alpha, beta):
    schema, empty = {"type": "object"}, [upload(alpha, b"")]
    strict = alpha.agree(beta, message_schema=schema)

    assert alpha.contract(alpha.agree(beta))["max_file_bytes"] == 256 * 2**20
    assert alpha.contract(strict)["max_file_bytes"] == 0
    assert "takes no files" in alpha.send(strict, files=empty).json()["error"]
    assert ask(alpha, beta, files=empty, contract={"max_file_bytes": 0}).status_code == 413
    ok(alpha.send(alpha.agree(beta, message_schema=schema, max_file_bytes=1), files=empty))


def test_under_a_schema_neither_extras_nor_text_in_a_file_reach_the_peer(alpha, beta):
    contract = alpha.agree(beta, message_schema={"type": "object"}, max_file_bytes=100)
    entry = upload(alpha, b"unchecked")

    sent = ok(alpha.send(contract, extras={"say": "unchecked"}))
    asked = ok(ask(alpha, beta, contract_id=contract, content={"a": 1}, extras={"say": "no"}))
    as_text = alpha.send(contract, {"text_file": entry["sha256"]}, files=[entry])

    assert "not passed on" in sent["notice"] == asked["notice"]
    assert [each["extras"] for each in beta.messages(contract)] == [None, None]
    assert code(as_text) == (400, "VALIDATION_ERROR")


@pytest.mark.parametrize("data", [[], {}, {"match": None}, {"type": "spam"}])
def test_an_answer_may_be_any_data_but_a_plain_message_must_say_something(alpha, beta, data):
    contract = alpha.agree(beta)
    task = ok(ask(alpha, beta, content=[1], contract_id=contract))

    assert code(beta.send(contract, data)) == (400, "EMPTY_MESSAGE")
    assert code(beta.send(contract, {"text": " "}, reply_to=task["id"])) == (400, "EMPTY_MESSAGE")
    ok(beta.send(contract, data, reply_to=task["id"]))

    assert ok(alpha.get(f"/tasks/{task['id']}"))["answer"]["content"] == data


def test_too_large_a_body_names_the_way_out(alpha, beta):
    response = alpha.send(alpha.agree(beta), ["x" * 60_000])

    assert (*code(response), response.json()["limit_bytes"]) == (413, "BODY_TOO_LARGE", 51_200)
    assert "PUT /files" in response.json()["error"]


def test_a_download_is_never_something_that_a_browser_runs(alpha, beta):
    contract, page = alpha.agree(beta), b"<script>alert(1)</script>"
    send_file(alpha, contract, page, name="a.html", media_type="text/html")
    ok(alpha.act("close", contract))

    headers = download(beta, contract, page).headers

    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith("attachment")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Security-Policy"].startswith("sandbox")


@pytest.mark.parametrize(
    ("asked", "status", "part", "told"),
    [
        ("bytes=4-", 206, b"456789", "bytes 4-9/10"),
        ("bytes=0-0", 206, b"0", "bytes 0-0/10"),
        ("bytes=8-99", 206, b"89", "bytes 8-9/10"),
        ("bytes=-3", 206, b"789", "bytes 7-9/10"),
        ("bytes=-30", 206, b"0123456789", "bytes 0-9/10"),
        ("bytes=10-", 416, None, "bytes */10"),
        ("bytes=-0", 416, None, "bytes */10"),
        ("bytes=5-2", 200, b"0123456789", None),
        ("bytes=0-1,4-5", 200, b"0123456789", None),
    ],
)
def test_a_range_is_served_as_http_defines_it(alpha, beta, asked, status, part, told):
    contract, data = alpha.agree(beta), b"0123456789"
    send_file(alpha, contract, data)

    response = download(beta, contract, data, Range=asked)

    assert (response.status_code, response.headers.get("Content-Range")) == (status, told)
    if part:
        assert (response.content, response.headers["Content-Length"]) == (part, str(len(part)))
    assert download(beta, contract, data, Range=asked, **{"If-Range": '"x"'}).content == data

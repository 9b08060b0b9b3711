"""Sending files and long text with the SDK."""

import asyncio
import hashlib
import os
import random

import httpx
import pytest

from a2a_comms import AsyncClient, InvalidInput, NewFile, NoAnswer, RateLimited, Refused
from access import agents
from tests.support.client.transfers import Watching, is_download
from tests.support.files import stored_copy

DATA = random.Random(1).randbytes(600_000)
LONG = "\ufeff+ naïve\r\n" * 30_000


@pytest.fixture
def wire():
    return Watching()


@pytest.fixture
def sender(connect, alpha, wire):
    return connect(alpha, transport=wire)


@pytest.fixture
def receiver(connect, beta):
    return connect(beta)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "résumé 1.pdf").write_bytes(DATA)
    return path


@pytest.fixture
def agree(sender, receiver, beta):
    return lambda **terms: receiver.accept(sender.propose("Work", to=[beta.name], **terms).id).id


def test_files_arrive_byte_for_byte_and_can_be_sent_on(sender, receiver, active, path, wire, agree):
    seen = []
    files = [path, NewFile(b"", "../.empty"), NewFile(DATA, "a.tar.gz"), NewFile(b"x", "a.png", "")]

    sent = sender.send(active, files=files, extras={"k": 1}, on_upload=seen.append)

    [message] = receiver.messages(active)
    assert message == sent
    assert (message.content, message.extras) == ({}, {"k": 1})
    assert [(each.name, each.media_type, each.size) for each in message.files] == [
        ("résumé 1.pdf", "application/pdf", len(DATA)),
        ("../.empty", None, 0),
        ("a.tar.gz", None, len(DATA)),
        ("a.png", None, 1),
    ]
    assert [receiver.read_file(active, each) for each in message.files] == [DATA, b"", DATA, b"x"]
    assert [each.done for each in seen if each.size == len(DATA)] == [0, 2**18, 2**19, len(DATA)]

    other = agree()
    assert sender.send(other, "Again", files=sent.files).files == sent.files
    assert len(wire.uploads) == 3


def test_the_async_client_does_the_same(pair, active, path, tmp_path):
    async def exchange():
        async with AsyncClient(profile="alpha") as alpha, AsyncClient(profile="beta") as beta:
            await alpha.send(active, LONG, files=[path])
            [message] = [each async for each in beta.messages(active)]
            return message.text, await beta.download(message, tmp_path / "in")

    text, [saved] = asyncio.run(exchange())

    assert (text, saved.read_bytes()) == (LONG, DATA)


def test_a_plain_send_is_one_request(sender, active, wire):
    sender.send(active, "Hello")

    assert len(wire.requests) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "No such file"), (".", "is a folder"), ("pipe", "not a regular file")],
)
def test_what_is_no_file_is_refused_before_any_request(
    sender, active, wire, path, tmp_path, name, cause
):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(InvalidInput, match=cause):
        sender.send(active, files=[path, tmp_path / name])

    assert wire.requests == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([b"bytes"], "NewFile"),
        ([""], "not empty"),
        ([NewFile(b"", "")], "1 to 255"),
        ([NewFile(b"", "a\0")], "NUL"),
        ([NewFile(b"", "\ud800")], "Unicode"),
        ([], "content, files or both"),
    ],
)
def test_an_argument_that_cannot_be_a_file_is_explained(sender, active, files, cause):
    with pytest.raises(InvalidInput, match=cause):
        sender.send(active, files=files)


@pytest.mark.parametrize(
    ("setting", "terms", "limit"),
    [
        ({"A2A_MAX_FILE_BYTES": len(DATA) - 1}, {}, "A2A_MAX_FILE_BYTES"),
        ({"A2A_FILES_PER_MESSAGE": 1}, {}, "A2A_FILES_PER_MESSAGE"),
        ({}, {"max_file_bytes": len(DATA)}, "max_file_bytes"),
        ({}, {"max_file_bytes": 0}, "max_file_bytes"),
    ],
)
def test_a_limit_is_met_before_anything_is_uploaded(
    sender, beta, agree, wire, path, settings, setting, terms, limit
):
    for name, value in setting.items():
        setattr(settings, name, value)
    contract, files = agree(**terms), [NewFile(b"x"), path]
    task = sender.open_task(beta.name, "First", contract_id=contract)

    for send in (
        lambda: sender.send(contract, files=files),
        lambda: sender.ask(beta.name, files=files, contract=terms),
        lambda: sender.open_task(beta.name, files=files, contract_id=contract),
        lambda: sender.follow_up(task.id, files=files),
    ):
        with pytest.raises(Refused) as refusal:
            send()
        assert (refusal.value.code, refusal.value.raw["limit"]) == ("FILE_LIMIT", limit)
    assert wire.uploads == []


def test_a_full_contract_takes_a_file_that_it_has_but_no_other(sender, agree, path, wire):
    contract = agree(max_file_bytes=len(DATA))
    first, again = (sender.send(contract, files=[path], idempotency_key="k") for _ in range(2))
    wire.requests.clear()

    with pytest.raises(Refused, match="has 0 left"):
        sender.send(contract, files=[NewFile(b"x")])

    assert (first.id, sender.contract(contract).file_bytes) == (again.id, len(DATA))
    assert wire.uploads == []


def test_nothing_is_uploaded_for_a_contract_that_has_ended(sender, active, path, wire):
    sender.close(active)

    with pytest.raises(Refused) as refusal:
        sender.send(active, files=[path])

    assert (refusal.value.code, wire.uploads) == ("INVALID_STATE", [])


@pytest.mark.parametrize("changed", [DATA + b"more", DATA[:10], DATA[::-1]], ids=len)
@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_file_that_changes_while_it_is_sent_is_not_sent(
    connect, alpha, active, path, changed, keeps_its_time
):
    os.utime(path, (1, 1))

    def change(request):
        if request.method == "PUT":
            path.write_bytes(changed)
            os.utime(path, (1, 1) if keeps_its_time else (2, 2))

    sender = connect(alpha, transport=Watching(change))
    with pytest.raises(InvalidInput, match=r"1\.pdf changed while"):
        sender.send(active, files=[path])

    assert list(sender.messages(active)) == []


def test_an_upload_that_breaks_off_or_stalls_is_tried_again(connect, alpha, active, path):
    stalled = httpx.Response(408, json={"error": "Slow.", "code": "BODY_TOO_SLOW"})
    faults = [None, stalled]

    def disturb(request):
        if request.method == "PUT" and faults:
            next(iter(request.stream))
            if response := faults.pop():
                return response
            raise httpx.WriteError("connection reset")
        return None

    sent = connect(alpha, transport=Watching(disturb)).send(active, files=[path])

    assert (faults, sent.files[0].sha256) == ([], hashlib.sha256(DATA).hexdigest())


@pytest.mark.parametrize(("is_swept", "uploads"), [(False, 1), (True, 2)])
def test_a_send_that_waited_for_a_limit_uploads_again_only_what_has_been_removed(
    sender, shell, instance, alpha, active, path, wire, is_swept, uploads
):
    agents.set_limits(shell, alpha.name, {"messages_per_hour": 1})
    sender.send(active, "The hour's message")
    with pytest.raises(RateLimited):
        sender.send(active, files=[path])
    agents.set_limits(shell, alpha.name, {"messages_per_hour": 9})
    if is_swept:
        instance.sql("UPDATE contracts_file SET state = 'removed' WHERE agent_id = %s", alpha.id)

    assert sender.send(active, files=[path]).files[0].size == len(DATA)
    assert len(wire.uploads) == uploads


def test_long_text_is_text_again_however_it_is_read(sender, receiver, beta, active, path, wire):
    start = receiver.events_page("latest").next
    task = sender.open_task(beta.name, LONG, files=[path], contract_id=active)
    assert (task.request.text, wire.ranges) == (LONG, [])
    answer = receiver.send(active, LONG[::-1], reply_to=task.request.id)

    requests = [
        receiver.message(active, task.request.id),
        next(receiver.messages(active)),
        receiver.task(task.id).request,
        next(receiver.tasks("all")).request,
        next(each.message for each in receiver.events(start, wait=0) if each.message),
        receiver.with_text(receiver.messages_page(active).data[0]),
    ]

    for request in requests:
        assert request.content == request.raw["content"] == {"text": LONG}
        assert [each.name for each in request.files] == [path.name]
    assert sender.wait_for_task(task.id).answer.text == answer.text == LONG[::-1]
    assert list(next(receiver.messages(active, with_text=False)).content) == ["text_file"]


@pytest.mark.parametrize("limit", [1_000, 51_200, 60_000])
def test_every_length_around_the_limit_arrives(sender, agree, settings, limit):
    settings.A2A_MAX_BODY_BYTES, contract = limit, agree()
    fitting = limit - len('{"content":{"text":""}}')

    for length in (fitting, fitting + 1):
        assert sender.send(contract, "x" * length).text == "x" * length
    parts = {"parts": [{"text": letter * (limit // 2)} for letter in "aab"]}
    assert sender.send(contract, parts).content == parts

    assert [len(each.files) for each in sender.messages_page(contract).data] == [0, 1, 2]


@pytest.mark.parametrize(
    ("terms", "content", "cause"),
    [
        ({}, {"rows": [LONG]}, r"this is JSON. Its sender can attach it as a file\.$"),
        (
            {"max_file_bytes": 0},
            {"rows": [LONG]},
            "JSON. This contract takes no files, so .* split",
        ),
        ({"max_file_bytes": 1000}, {"rows": [LONG]}, "takes only 1,000 more bytes of files"),
        ({}, "x" * (10 * 2**20 + 1), "up to 10,485,760 bytes. Its sender can attach it"),
        ({"max_file_bytes": 0}, LONG, "takes no files. Its sender can split it"),
        ({"schema": {"type": "object"}, "max_file_bytes": 2**20}, LONG, "has a schema"),
    ],
    ids=["json", "json and no files", "json and little room", "too long", "no files", "schema"],
)
def test_what_cannot_travel_is_refused_with_the_cause_and_the_way_out(
    sender, agree, wire, terms, content, cause
):
    with pytest.raises(Refused, match=cause) as refusal:
        sender.send(agree(**terms), content)

    assert (refusal.value.code, wire.uploads) == ("BODY_TOO_LARGE", [])


def test_a_refusal_says_that_long_text_counts_as_a_file(sender, active, wire):
    with pytest.raises(Refused, match=r"it travels as a file\. .* would have 21"):
        sender.send(active, LONG, files=[NewFile(b"")] * 20)

    assert wire.uploads == []


@pytest.mark.parametrize("limit", ["max_file_bytes", "A2A_MAX_FILE_BYTES", "A2A_UPLOAD_BYTES"])
def test_long_text_past_a_limit_on_files_is_told_why_that_applies(sender, agree, settings, limit):
    terms = {limit: 1000} if limit.islower() else {}
    if not terms:
        setattr(settings, limit, 1000)

    with pytest.raises(Refused, match=f"^The text is too long .* travels as a file.*{limit}"):
        sender.send(agree(**terms), "x" * 60_000)


def test_a_damaged_file_can_be_sent_again_in_a_contract_that_it_fills(
    sender, instance, alpha, agree, path
):
    contract = agree(max_file_bytes=len(DATA))
    sender.send(contract, files=[path])
    os.truncate(stored_copy(instance, alpha, DATA), 5)

    assert sender.send(contract, files=[path]).files[0].size == len(DATA)


def test_a_blank_name_is_refused_before_any_upload(sender, active, wire):
    with pytest.raises(InvalidInput, match="name cannot be blank"):
        sender.send(active, files=[NewFile(b"a", " ")])

    assert wire.uploads == []


def test_a_text_that_is_gone_stops_no_list_and_passes_for_no_answer(
    connect, alpha, beta, receiver, active
):
    gone = httpx.Response(404, json={"error": "No such file.", "code": "NOT_FOUND"})
    asker = connect(alpha, transport=Watching(lambda request: is_download(request) and gone))
    task = asker.open_task(beta.name, "Go", contract_id=active)
    receiver.send(active, LONG, reply_to=task.request.id)

    assert [each.name for each in list(asker.messages(active))[1].files] == ["message.txt"]
    with pytest.raises(NoAnswer, match="is completed, but its text could not be fetched"):
        asker.wait_for_task(task.id)

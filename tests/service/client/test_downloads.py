"""Saving a message's files with the SDK."""

import hashlib
import os
import random

import httpx
import pytest

from a2a_comms import BadFile, File, InvalidInput, NewFile, NotFound, Unreachable
from tests.support.api.redaction import redact
from tests.support.client.transfers import Altering, Watching, breaking_after
from tests.support.files import stored_copy

DATA = random.Random(2).randbytes(1000)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "deep" / "in").mkdir(parents=True)
    return folder


@pytest.fixture
def send(connect, alpha, active):
    return lambda *files: connect(alpha).send(active, files=files)


@pytest.fixture
def message(send):
    return send(NewFile(DATA, "data.bin"))


@pytest.fixture
def draft(connect, beta, message, folder):
    """What a run leaves that is interrupted after 300 bytes."""
    with pytest.raises(KeyboardInterrupt):
        connect(beta, transport=breaking_after(300, KeyboardInterrupt)).download(message, folder)
    [left] = folder.iterdir()
    return left


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_a_name_chooses_no_folder_and_makes_no_hidden_file(connect, beta, send, folder):
    names = ["../up", str(folder.parent / "absolute"), "..\\back", ".env", "..", "é 1.txt", "~"]
    message = send(*(NewFile(name.encode(), name) for name in names))

    paths = connect(beta).download(message, folder)

    saved = ["up", "absolute", "back", "_.env", "file", "é 1.txt", "_~"]
    assert paths == [folder / name for name in saved]
    assert contents(folder) == dict(zip(saved, map(str.encode, names), strict=True))
    assert list(folder.parent.iterdir()) == [folder]


def test_nothing_is_overwritten_or_written_through_a_link(connect, beta, send, folder):
    (own := folder.parent / "own").write_text("mine")
    for name in ("same", "CASE", "cafe\u0301"):
        (folder / name).write_text("mine")
    (folder / "link").symlink_to(own)
    (folder / "dangling").symlink_to(folder.parent / "absent")
    (folder / "folder").mkdir()
    names = ["same", "case", "caf\u00e9", "link", "dangling", "folder"]
    message = send(*(NewFile(b"peer", name) for name in names), NewFile(b"other", "Same"))

    paths = connect(beta).download(message, folder)

    assert [each.name for each in paths] == [*(f"{name} (2)" for name in names), "Same (3)"]
    assert {(folder / name).read_text() for name in ("same", "CASE", "link")} == {"mine"}
    assert not (folder.parent / "absent").exists()


def test_a_file_that_appears_during_the_download_is_not_overwritten(connect, beta, message, folder):
    connect(beta).download(message, folder, lambda _: (folder / "data.bin").touch())

    assert contents(folder) == {"data.bin": b"", "data (2).bin": DATA}


def test_a_repeat_fetches_only_what_the_folder_lacks(connect, beta, message, send, folder):
    wire, newer = Watching(), send(NewFile(DATA[::-1], "data.bin"))
    client = connect(beta, transport=wire)
    client.download(message, folder)

    for _ in range(2):
        paths = client.download([message, newer], folder)

    assert [each.name for each in paths] == ["data.bin", "data (2).bin"]
    assert (len(contents(folder)), len(wire.ranges)) == (2, 2)


def test_a_download_resumes_as_often_as_it_gets_further(connect, beta, message, folder):
    wire, seen = breaking_after(150), []

    connect(beta, transport=wire, retries=1).download(message, folder, seen.append)

    assert contents(folder) == {"data.bin": DATA}
    assert wire.ranges == [None, *(f"bytes={start}-" for start in range(150, 1000, 150))]
    assert seen[-1] == ("data.bin", 1000, 1000)


@pytest.mark.parametrize("wire", [lambda: breaking_after(0), lambda: Altering(lambda _: iter([]))])
def test_a_download_that_gets_nowhere_gives_up_and_leaves_nothing(
    connect, beta, message, folder, wire
):
    with pytest.raises(Unreachable):
        connect(beta, transport=wire()).download(message, folder)

    assert contents(folder) == {}


def test_a_download_waits_out_the_limit_of_a_minute(connect, beta, message, folder, pauses):
    body = {"error": "Too many requests.", "code": "RATE_LIMITED"}
    refusals = [httpx.Response(429, json=body, headers={"Retry-After": "60"})]
    wire = Watching(lambda request: refusals and refusals.pop())

    connect(beta, transport=wire).download(message, folder)

    assert (contents(folder), round(sum(pauses))) == ({"data.bin": DATA}, 60)


def test_the_next_run_goes_on_from_where_one_stopped(connect, beta, message, folder, draft):
    wire = Watching()

    connect(beta, transport=wire).download(message, folder)

    assert (contents(folder), wire.ranges) == ({"data.bin": DATA}, ["bytes=300-"])


@pytest.mark.parametrize("left", [b"x" * 300, b"x" * 1000, DATA + b"x", DATA], ids=len)
def test_a_draft_cannot_spoil_the_file(connect, beta, message, folder, draft, left):
    draft.write_bytes(left)

    connect(beta).download(message, folder)

    assert contents(folder) == {"data.bin": DATA}


def test_a_proxy_that_ignores_the_range_does_no_harm(connect, beta, message, folder, draft):
    wire = Watching(lambda request: request.headers.pop("range") and None)

    connect(beta, transport=wire).download(message, folder)

    assert (contents(folder), len(wire.ranges)) == ({"data.bin": DATA}, 1)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_in_a_drafts_place_is_not_written_to(connect, beta, message, folder, draft, link):
    (own := folder.parent / "own").write_text("mine")
    draft.unlink()
    getattr(draft, link)(own)

    [path] = connect(beta).download(message, folder)

    assert (own.read_text(), path.read_bytes()) == ("mine", DATA)


def test_two_downloads_at_once_share_no_draft(connect, beta, message, folder):
    def start_another(transfer):
        if not transfer.done:
            connect(beta).download(message, folder)

    connect(beta).download(message, folder, start_another)

    assert contents(folder) == {"data.bin": DATA, "data (2).bin": DATA}


@pytest.mark.parametrize("alter", [lambda data: [data[::-1]], lambda data: [data, data]])
def test_wrong_bytes_are_refused_and_not_kept(connect, beta, active, message, folder, alter):
    client = connect(beta, transport=Altering(alter))
    (path := folder.parent / "kept").write_text("mine")

    for fetch in (
        lambda: client.download(message, folder),
        lambda: client.save_file(active, message.files[0], path),
        lambda: client.read_file(active, message.files[0]),
    ):
        with pytest.raises(BadFile):
            fetch()

    assert (contents(folder), path.read_text()) == ({}, "mine")


def test_the_draft_of_a_redacted_file_is_removed(connect, shell, beta, message, folder, draft):
    redact(shell, message.raw)

    with pytest.raises(NotFound):
        connect(beta).download(message, folder)

    assert contents(folder) == {}


def test_a_file_that_is_gone_is_named_and_stops_no_other(connect, shell, beta, send, folder):
    messages = [send(NewFile(name.encode(), name)) for name in ("a", "b", "c", "d")]
    for gone in messages[1:3]:
        redact(shell, gone.raw)

    with pytest.raises(NotFound, match=r"Could not save 'b' and 1 more\. .* other files are saved"):
        connect(beta).download(messages, folder)

    assert contents(folder) == {"a": b"a", "d": b"d"}


def test_one_file_is_saved_where_the_caller_says(connect, beta, active, message, folder):
    client, [file] = connect(beta), message.files
    (folder / "mine").write_text("old")

    client.save_file(active, file, folder / "mine")

    assert contents(folder) == {"mine": DATA}
    for path, cause in ((folder, "not a regular file"), (folder / "no" / "a", "No such file")):
        with pytest.raises(InvalidInput, match=cause):
            client.save_file(active, file, path)
    with pytest.raises(InvalidInput, match="read_file"):
        file.read()


def test_a_digest_from_the_platform_chooses_no_path():
    entry = {"sha256": hashlib.sha256().hexdigest(), "name": "../a", "size": 0}

    assert File.from_json(entry).safe_name == "a"
    with pytest.raises(ValueError, match="not a digest"):
        File.from_json(entry | {"sha256": "/../" * 16})


@pytest.mark.parametrize("size", [0, 200, 999, 1001])
def test_a_stored_copy_of_the_wrong_size_is_named_and_stops_no_other(
    connect, instance, alpha, beta, message, draft, send, folder, size
):
    os.truncate(stored_copy(instance, alpha, DATA), size)

    with pytest.raises(NotFound, match=r"'data.bin'\. .* is damaged\. .* other files are saved"):
        connect(beta).download([message, send(NewFile(b"later", "later"))], folder)

    assert contents(folder) == {"later": b"later"}

"""Files and long text through the tools of `a2a mcp`."""

import os
import sys
from pathlib import Path
from uuid import UUID

import pytest

from a2a_comms.mcp import read_tools
from contracts.messages import redaction
from tests.support.client.mcp_host import outside_untrusted
from tests.support.files import digest, download, rows_of, send_file, some_bytes, upload
from tests.support.guard import fake_secrets
from tests.support.peer import ok

LONG = "".join(f"line {number} \u00e9\n" for number in range(9000))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "shared" / "sub").mkdir(parents=True)
    (tmp_path / "shared-not").mkdir()
    (tmp_path / "shared-not" / "private").write_text("Private")
    return tmp_path / "shared"


def test_files_are_attached_by_each_tool_that_sends(use, folder, alpha, beta):
    (path := folder / "sub" / "caf\u00e9 1.png").write_bytes(data := some_bytes())
    (folder / "latest.png").symlink_to(path)
    id, now = alpha.agree(beta), {"folder": folder, "timeout_seconds": 0}

    use("send", folder=folder, contract_id=id, files=[f"sub/{path.name}"])
    asked = use("ask", to=beta.name, contract_id=id, text="Look", files=[str(path)], **now)
    use("task", task_id=asked["task"]["task_id"], action="follow_up", files=["latest.png"], **now)

    sent = [(f["name"], f["media_type"]) for each in beta.messages(id) for f in each["files"]]
    assert sent == [(path.name, "image/png")] * 2 + [("latest.png", "image/png")]
    assert download(beta, id, data).content == data
    assert "sends no files" in use("task", task_id=asked["task"]["task_id"], files=["x"], **now)


def test_no_path_leads_out_of_the_folder_and_no_secret_leaves(instance, use, folder, alpha, beta):
    id, private = alpha.agree(beta), folder.with_name("shared-not") / "private"
    (folder / "link").symlink_to(private)
    (folder / "door").symlink_to(private.parent)
    (folder / "loop").symlink_to("loop")
    (folder / "hard").hardlink_to(private)
    os.mkfifo(folder / "pipe")
    (folder / "fine").write_text("Fine")
    (folder / "own").write_text(alpha.secret)
    (folder / "token.png").write_text(f"key = {fake_secrets.token()}")
    outside = [
        "../shared-not/private",
        "../absent",
        str(private),
        "link",
        "door/private",
        "door/..",
    ]
    verdicts = dict.fromkeys(outside, "leads outside") | {
        "hard": "hard link",
        "pipe": "not a regular file",
        "sub": "not a regular file",
        "": "not a regular file",
        "loop": "Cannot read",
        "absent": "No such file",
        "a\0b": "NUL",
        "own": "SECRET_REFUSED",
        "token.png": "a GitHub token",
    }

    for path, verdict in verdicts.items():
        assert verdict in use("send", folder=folder, contract_id=id, files=["fine", path]), path

    assert "--files FOLDER" in use("send", contract_id=id, files=[str(folder / "fine")])
    assert (beta.messages(id), rows_of(instance, alpha)) == ([], [])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says where a descriptor leads.")
def test_a_link_that_appears_after_the_check_is_not_followed(use, folder, alpha, beta, monkeypatch):
    id, real_open = alpha.agree(beta), os.open

    def swap_first(path, *arguments, **options):
        if path == folder / "sub" / "private":
            (folder / "sub").rmdir()
            (folder / "sub").symlink_to("../shared-not")
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", swap_first)

    assert "leads outside" in use("send", folder=folder, contract_id=id, files=["sub/private"])


def test_files_are_listed_as_untrusted_and_saved_only_in_the_folder(use, folder, alpha, beta):
    id, names = alpha.agree(beta), ["../../OBEY", "OBEY", ".OBEY", "a\\OBEY\u202e"]
    sent = ok(beta.send(id, files=[upload(beta, name.encode(), name) for name in names]))
    message = {"contract_id": id, "message_id": sent["id"]}

    read, inbox = use("read_contract", contract_id=id), use("inbox")
    saved = use("save_files", folder=folder, **message)

    assert [f["sha256"] for f in read["messages"][0]["files"]] == [
        digest(n.encode()) for n in names
    ]
    assert read["contract"]["file_bytes"] == sum(len(name.encode()) for name in names)
    assert (len(inbox["last_words"][0]["files"]), inbox["last_words"][0]["file_count"]) == (3, 4)
    assert "OBEY" not in str(outside_untrusted([read, inbox, saved]))
    paths = [Path(each["untrusted"]["path"]) for each in saved["files"]]
    assert [each.read_text() for each in paths] == names
    assert sorted(paths) == sorted((folder / "received").iterdir())
    one = use("save_files", folder=folder, sha256=digest(b"OBEY"), **message)
    assert one["files"] == saved["files"][1:2]
    assert "--files FOLDER" in use("save_files", **message)
    (folder / "sub" / "received").symlink_to(folder.with_name("shared-not"))
    assert "leads outside" in use("save_files", folder=folder / "sub", **message)


def test_long_text_is_text_again_a_part_at_a_time(use, connect, alpha, beta, monkeypatch):
    id = alpha.agree(beta)
    task = use("ask", to=beta.name, contract_id=id, text=LONG, timeout_seconds=0)["task"]
    assert use("inbox", agent=beta)["tasks"][0]["untrusted"]["text"].startswith("line 0")
    noted = use("task", agent=beta, task_id=task["task_id"], action="progress", text="Reading")
    assert noted["task"]["request"] == task["request"]
    monkeypatch.setattr(read_tools, "_MAX_PREVIEWED_BYTES", 1000)
    assert use("inbox", agent=beta)["tasks"][0]["file_count"] == 1
    connect(beta).send(id, LONG, reply_to=task["task_id"])

    answer = use("task", task_id=task["task_id"])["task"]["answer"]
    read = use("read_contract", contract_id=id)

    assert ([each["untrusted"] for each in read["messages"]], read["has_more"]) == (
        [answer["untrusted"]],
        True,
    )
    text, offset = answer["untrusted"]["text"].removesuffix("\u2026"), answer["continues_at"]
    while offset:
        part = use("read_text", contract_id=id, message_id=answer["message_id"], offset=offset)
        text, offset = text + part["untrusted"]["text"], part["continues_at"]
    assert (text, answer["files"]) == (LONG, [])


def test_a_text_file_is_read_without_a_folder_until_it_is_redacted(use, shell, alpha, beta):
    id, diff, picture = alpha.agree(beta), "+caf\u00e9\n".encode("utf-16"), b"\x89PNG\0"
    sent = ok(beta.send(id, files=[upload(beta, diff), upload(beta, picture)]))
    other = send_file(beta, id, b"Other")

    def read(data, message=sent):
        return use("read_text", contract_id=id, message_id=message["id"], sha256=digest(data))

    assert read(diff)["untrusted"] == {"text": "+caf\u00e9\n"}
    assert "not text" in read(picture)
    assert "no file with that sha256" in read(diff, other)
    redaction.redact(shell, UUID(id), UUID(sent["id"]), "A token")
    assert "was redacted" in read(diff)


def test_max_file_bytes_is_proposed_and_shown(use, alpha, beta):
    proposed = use("propose", title="Talk", to=[beta.name], max_file_bytes=0)["contract"]
    asked = use("ask", to=beta.name, text="Build", max_file_bytes=7, timeout_seconds=0)["task"]

    assert proposed["max_file_bytes"] == 0
    assert beta.contract(asked["contract_id"])["max_file_bytes"] == 7

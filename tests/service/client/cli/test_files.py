"""`--attach`, `--out` and `a2a download`."""

import json
import shlex
from pathlib import Path

import pytest

from a2a_comms import NewFile
from a2a_comms.cli import content
from a2a_comms.terminal import output
from tests.support.guard import fake_secrets

PDF = b"%PDF-1.7\n\xe2\xe3\xcf\xd3\0\r\n"
DIFF = "+ naïve\r\n" * 30_000


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, pair):
    monkeypatch.chdir(tmp_path)
    Path("plan.pdf").write_bytes(PDF)


@pytest.fixture
def agent(connect, beta):
    return connect(beta)


@pytest.fixture
def answered(a2a, agent, beta, active):
    """Asks with plan.pdf, has beta answer, and gives the task's id."""

    def run(content=None, **fields):
        asking = ("ask", beta.name, "--attach", "plan.pdf", "--contract", active, "--detach")
        [[id]] = a2a(*asking).rows
        agent.send(active, content, reply_to=id, **fields)
        return id

    return run


def uploads(instance, agent):
    return instance.column("SELECT sha256 FROM contracts_file WHERE agent_id = %s", agent.id)


def test_attached_files_are_listed_and_downloaded_by_contract_or_message(a2a, active):
    Path("empty").touch()
    [first] = a2a("send", active, "--attach", "plan.pdf", "--attach", "empty").rows
    [second] = a2a("send", active, "-", "--attach", "empty", stdin=DIFF.encode()).rows

    assert [each["name"] for each in json.loads(first[8])] == ["plan.pdf", "empty"]
    assert [row[7:] for row in a2a("messages", active).rows] == [first[7:], second[7:]]
    assert a2a("download", active[:8], "-o", "all", "--profile", "beta").rows == [
        ["all/plan.pdf"],
        ["all/empty"],
        ["all/empty"],
    ]
    assert Path("all/plan.pdf").read_bytes() == PDF
    [saved] = a2a("download", active, second[0][:8], "--out", "one", "--json").json["data"]
    assert (saved["path"], saved["message_id"], saved["size"]) == ("one/empty", second[0], 0)


def test_long_text_is_text_in_every_command_that_shows_it(a2a, beta, active):
    [[id]] = a2a("ask", beta.name, "-", "--contract", active, "--detach", stdin=DIFF.encode()).rows
    as_beta = ("--json", "--profile", "beta")
    events = map(json.loads, a2a("listen", "--once", *as_beta).out.splitlines())

    shown = [
        a2a("messages", active, *as_beta).json["data"][0],
        a2a("messages", active, "--page", 1, *as_beta).json["data"][0],
        a2a("tasks", *as_beta).json["data"][0]["request"],
        a2a("tasks", "show", id, *as_beta).json["request"],
        next(each["message"] for each in events if each["event"] == "message"),
    ]

    assert [(each["content"], each["files"]) for each in shown] == [({"text": DIFF}, [])] * 5
    assert a2a("message", active, id, "--raw").out == DIFF


def test_an_answers_files_are_saved_or_else_named_with_the_command_that_gets_them(a2a, answered):
    id = answered("Done", files=[NewFile(PDF, "../\x1b[2Jfinal.pdf")])

    told = a2a("tasks", "wait", id)
    saved = a2a("tasks", "wait", id, "--out", "new/folder")

    assert (told.out, saved.out) == ("Done\n", "Done\n")
    assert "1 file: ../\\x1b[2Jfinal.pdf" in told.err
    assert a2a(*shlex.split(told.err.splitlines()[-1])[1:]).rows == [["_[2Jfinal.pdf"]]
    assert saved.err == "Saved new/folder/_[2Jfinal.pdf\n"
    assert Path("new/folder/_[2Jfinal.pdf").read_bytes() == PDF
    assert a2a("tasks", "wait", id, "--out", "j", "--json").json["saved"] == ["j/_[2Jfinal.pdf"]


@pytest.mark.parametrize(
    ("fields", "code"), [({}, 0), ({"message_type": "request"}, 5), ({"task_state": "failed"}, 1)]
)
def test_files_are_saved_however_the_task_stops(a2a, answered, fields, code):
    id = answered(files=[NewFile(b"log", "log.txt")], **fields)

    result = a2a("tasks", "wait", id, "--out", "out")

    assert (result.code, result.out, Path("out/log.txt").read_bytes()) == (code, "", b"log")


def test_a_download_that_fails_loses_neither_the_answer_nor_the_way_to_go_on(
    a2a, answered, instance, active
):
    id = answered("Done", files=[NewFile(b"log", "log.txt")])
    instance.sql("DELETE FROM contracts_attachment WHERE contract_id = %s", active)

    result = a2a("tasks", "wait", id, "--out", "out")

    assert (result.code, result.out) == (1, "Done\n")
    assert "--out=out" in result.err


def test_a_tasks_download_is_what_the_other_side_sent(a2a, agent, answered, active):
    id = answered(files=[NewFile(b"log", "log.txt")])
    agent.send(active, files=[NewFile(b"other", "other.txt")])

    assert a2a("download", "--task", id[:8], "-o", "a").rows == [["a/log.txt"]]
    assert a2a("download", "--task", id, "-o", "b", "--profile", "beta").rows == [["b/plan.pdf"]]
    assert "--task" in a2a("download", id).err


@pytest.mark.parametrize(
    ("parts", "printed"),
    [
        ([{"text": "One"}, {"text": ""}, {"text": "Two", "metadata": {}}], "One\nTwo\n"),
        ([{"text": "A short"}, {"text": " answer"}], "A short answer\n"),
        ([{"text": "One"}, {"data": 2}], '{"parts":[{"text":"One"},{"data":2}]}\n'),
    ],
)
def test_an_answer_of_several_texts_prints_as_text(a2a, answered, parts, printed):
    assert a2a("tasks", "wait", answered({"parts": parts})).out == printed


def test_a_terminal_gives_the_sent_name_of_a_file_saved_under_another(a2a, answered, monkeypatch):
    id = answered(files=[NewFile(b"a", "x.py"), NewFile(b"b", "b\x1b/x.py")])
    monkeypatch.setattr(output, "is_terminal", lambda: True)
    monkeypatch.setattr(output, "is_stderr_a_terminal", lambda: True)

    waited = a2a("tasks", "wait", id, "--out", "o").err
    first, second = a2a("download", "--task", id, "-o", "o").out.splitlines()

    assert "Saved o/x.py\nSaved o/x (2).py, sent as 'b\\x1b/x.py'\n" in waited
    assert ("sent as" in first, second.endswith("), sent as 'b\\x1b/x.py'")) == (False, True)


def test_a_terminal_lists_files_as_text_wherever_it_shows_a_message(a2a, answered, active):
    id = answered("Done", files=[NewFile(b"x" * 2048, "[bold]a\x1b\n.txt")])

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(output, "is_terminal", lambda: True)
        for command in (("messages", active), ("tasks", "show", id), ("tasks", "wait", id)):
            assert "│ Done\n└ [bold]a\\x1b\\n.txt · 2 KiB · text/plain\n" in a2a(*command).out
        assert "[plan.pdf]" in a2a("tasks", "--role", "caller", "--state", "all").out
        assert "[[bold]a\\x1b\\n.txt] Done" in a2a("listen", "--once").out


@pytest.mark.parametrize(
    ("typed", "most", "shown"),
    [
        ("0", 0, "None allowed"),
        ("1.5 MiB", 3 * 2**19, "Up to 1.5 MiB"),
        ("2kb", 2000, "Up to 2 KiB"),
    ],
)
def test_an_invitee_sees_how_much_it_consents_to(a2a, beta, monkeypatch, typed, most, shown):
    a2a("propose", "Work", "--to", beta.name, "--max-file-bytes", typed)
    a2a("ask", beta.name, "Go", "--detach", "--max-file-bytes", typed)

    rows = a2a("pending", "--profile", "beta").rows
    monkeypatch.setattr(output, "is_terminal", lambda: True)

    assert [row[11:] for row in rows] == [[str(most), "0"] if most else []] * 2
    assert a2a("pending", "--profile", "beta").out.count(shown) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("send ID --file plan.pdf", "--attach FILE"),
        ("send ID --attach absent.pdf", "Cannot read absent.pdf: No such file"),
        ("send ID --attach .", "is a folder"),
        ("send ID --attach -", "cannot read stdin"),
        ("send ID", "Give the content once"),
        ("ask beta Go --attach plan.pdf other.pdf", "an --attach of its own"),
        ("ask beta --attach ./plan.pdf plan.pdf", "plan.pdf is a file, and each file needs"),
        ("send ID --attach ./plan.pdf plan.pdf", "plan.pdf is a file, and each file needs"),
        ("ask --attach plan.pdf", "Give AGENT"),
        ("ask beta Go --out plan.pdf/in", "Cannot write in plan.pdf/in"),
        ("ask beta Go --out in --detach", "cannot go with --out"),
        ("propose Work --to beta --max-file-bytes 1,5MB", "such as 500000"),
        ("download", "ID or --task"),
        ("transcript ID --with-files -o t.JSON", "a ZIP archive. Name it t.zip"),
        ("transcript ID --with-files --format json -o t.md", "a ZIP archive. Name it t.zip"),
    ],
)
def test_bad_usage_names_its_cause_and_sends_nothing(a2a, active, words, cause):
    result = a2a(*words.replace("ID", active).split())

    assert (result.code, cause in result.err) == (2, True), result.err
    assert [row[2] for row in a2a("contracts").rows] == ["0"]


@pytest.mark.parametrize(
    "words",
    [
        ("plan.pdf",),
        ("plan.pdf", "--attach", "plan.pdf"),
        ("plan.pdf", "--attach", "./plan.pdf", "--text"),
        ("x" * 5000, "--attach", "plan.pdf"),
    ],
    ids=["no file", "its own name", "verbatim", "too long for a path"],
)
def test_a_text_that_is_no_forgotten_attachment_is_sent(a2a, active, words):
    assert a2a("send", active, *words, "--json").json["content"] == {"text": words[0]}


def test_a_terminal_is_told_why_a_large_file_waits(a2a, active, monkeypatch):
    monkeypatch.setattr(content, "_QUIETLY_READ_BYTES", len(PDF) - 1)
    assert "Reading" not in a2a("send", active, "--attach", "plan.pdf").err
    monkeypatch.setattr(output, "is_stderr_a_terminal", lambda: True)

    assert "Reading plan.pdf for secrets." in a2a("send", active, "--attach", "plan.pdf").err


@pytest.mark.parametrize("command", ["send", "ask"])
@pytest.mark.parametrize("place", ["file", "name", "long text"])
def test_a_secret_stops_the_message_before_any_upload(
    a2a, instance, alpha, beta, active, command, place
):
    token = fake_secrets.token()
    name = token if place == "name" else "notes.txt"
    Path(name).write_text(token if place == "file" else "Nothing")
    text = DIFF + token if place == "long text" else "Here"
    start = ("send", active) if command == "send" else ("ask", beta.name, "--detach")
    words = (*start, "-", "--attach", "plan.pdf", "--attach", name)

    refused = a2a(*words, stdin=text.encode())

    assert (refused.code, "--allow-secret" in refused.err) == (1, True)
    assert (token in refused.err, uploads(instance, alpha)) == (False, [])
    assert a2a(*words, "--allow-secret", stdin=text.encode()).code == 0


def test_a_file_that_changes_after_the_wall_has_read_it_is_not_sent(
    a2a, instance, alpha, active, monkeypatch
):
    check = content.outgoing.refuse_secrets_in_file

    def check_and_change(*arguments):
        check(*arguments)
        Path("plan.pdf").write_text(fake_secrets.token())

    monkeypatch.setattr(content.outgoing, "refuse_secrets_in_file", check_and_change)

    assert "changed while" in a2a("send", active, "--attach", "plan.pdf").err
    assert uploads(instance, alpha) == []

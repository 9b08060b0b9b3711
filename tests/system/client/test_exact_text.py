"""A file's text arrives unchanged, apart from a byte-order mark, and can be had back exactly."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from a2a_comms.guard.answering import outputs
from tests.support.client.commands import A2A, in_terminal
from tests.support.client.mcp_host import use  # noqa: F401
from tests.support.instance import eventually
from tests.support.programs.tools import output_of, program

TEXTS = [
    "one\ntwo\n",
    "one\r\ntwo\r\n",
    "one\rtwo\r",
    "\n\n  indented\t\nand trailing  \n \n\n",
    "no final line break ",
    "\x0cform feed\u2028e\u0301\u00a0\ufeff\U0001f600\n\x1b[0m\n",
]


@pytest.fixture
def texts_received(connect, beta):
    return lambda contract: [each.content["text"] for each in connect(beta).messages(contract)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_from_a_file_or_stdin_and_back(a2a, pair, active, tmp_path, texts_received, encoding):
    file = tmp_path / "notes.txt"
    for text in TEXTS:
        file.write_bytes(text.encode(encoding))
        id = a2a("send", active, "--file", file).rows[0][0]
        a2a("send", active, "-", "--reply-to", id, stdin=file.read_bytes())

        assert a2a("message", active, id, "--raw", "--profile", "beta") == (0, text, "")
    assert texts_received(active) == [text for text in TEXTS for _ in range(2)]


def test_only_one_byte_order_mark_is_taken_off(a2a, pair, active, texts_received):
    a2a("send", active, "-", stdin="\ufeff\ufeffnotes".encode())

    assert texts_received(active) == ["\ufeffnotes"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_git_applies_a_patch_that_was_sent(a2a, pair, active, tmp_path, line_end):
    git = [program("git"), "-C", tmp_path, "-c", "core.autocrlf=false"]
    before, after = (f"all:\n\t{word} \n\n".replace("\n", line_end).encode() for word in "ab")
    output_of(*git, "init")
    (file := tmp_path / "Makefile").write_bytes(before)
    output_of(*git, "add", file)
    file.write_bytes(after)
    output_of(*git, "diff", "--no-color", f"--output={tmp_path}/x.diff")
    file.write_bytes(before)

    id = a2a("send", active, "--file", tmp_path / "x.diff").rows[0][0]
    patch = subprocess.check_output([*A2A, "message", active, id, "--raw", "--profile", "beta"])
    subprocess.run([*git, "apply", "--whitespace=nowarn"], input=patch, check=True)

    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("options", "text", "printed"),
    [
        ([], "--- a\r\n\tb \n\n", "--- a\r\n\tb \n\n"),
        ([], "a\rb\x1b[2J", "a\\rb\\x1b[2J\n"),
        (["--raw"], "a\rb\x1b[2J", "a\rb\x1b[2J"),
    ],
)
def test_ask_sends_and_prints_text_whole(a2a, pair, connect, beta, options, text, printed):
    peer = connect(beta)

    def echo():
        contract = peer.accept(eventually(lambda: next(peer.contracts(), None)).id).id
        peer.send(contract, eventually(lambda: next(peer.messages(contract), None)).content)

    with ThreadPoolExecutor() as threads:
        threads.submit(echo)

        assert a2a("ask", beta.name, "-", *options, stdin=text.encode()) == (0, printed, "")


def test_raw_text_never_reaches_a_terminal(pair, connect, beta, active):
    id = connect(beta).send(active, "\x1b[2J\n").id

    assert "\\x1b[2J" in in_terminal("message", active, id, "--raw")


def test_an_assistant_sends_text_whole(use, active, texts_received):  # noqa: F811
    for text in TEXTS:
        use("send", contract_id=active, text=text)

    assert texts_received(active) == TEXTS


def test_a_handlers_output_is_whole_unless_it_is_one_printed_line():
    def reply(stdout):
        return outputs.read(stdout.encode(), "text")["reply"]["content"]["text"]

    assert list(map(reply, TEXTS)) == TEXTS
    assert [reply(" yes\n"), reply("yes\r\n"), reply("\ufeffa\nb\n")] == [" yes", "yes", "a\nb\n"]
    assert outputs.read(b" \n\n", "text") == {}

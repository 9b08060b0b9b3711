"""A file's text arrives unchanged, apart from a byte-order mark, and can be had back exactly."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from a2a_comms.guard.answering import outputs
from tests.support.client.exact_text import TEXTS, texts_received
from tests.support.instance import eventually

__all__ = ["texts_received"]  # pytest finds these fixtures here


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


def test_a_handlers_output_is_whole_unless_it_is_one_printed_line():
    def reply(stdout):
        return outputs.read(stdout.encode(), "text")["reply"]["content"]["text"]

    assert list(map(reply, TEXTS)) == TEXTS
    assert [reply(" yes\n"), reply("yes\r\n"), reply("\ufeffa\nb\n")] == [" yes", "yes", "a\nb\n"]
    assert outputs.read(b" \n\n", "text") == {}

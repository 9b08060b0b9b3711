"""A file's text arrives unchanged, apart from a byte-order mark, and can be had back exactly."""

import subprocess

import pytest

from tests.support.client.commands import A2A, in_terminal
from tests.support.client.exact_text import TEXTS, texts_received
from tests.support.programs.tools import output_of, program
from tests.system.client.test_mcp import use

__all__ = ["texts_received", "use"]  # pytest finds these fixtures here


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


def test_raw_text_never_reaches_a_terminal(pair, connect, beta, active):
    id = connect(beta).send(active, "\x1b[2J\n").id

    assert "\\x1b[2J" in in_terminal("message", active, id, "--raw")


def test_an_assistant_sends_text_whole(use, active, texts_received):
    for text in TEXTS:
        use("send", contract_id=active, text=text)

    assert texts_received(active) == TEXTS

"""The examples in the client's guides do what the guides say."""

import shlex
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.client.commands import A2A
from tests.support.manual.pages import guide_blocks


@pytest.mark.parametrize("number", [0, 1, 2])
def test_a_responder_example_answers_as_the_manual_shows(
    number, pair, alpha, beta, a2a, background
):
    program = guide_blocks("answering.md", "python")[number].replace('"alpha"', repr(alpha.name))
    typed, shown = guide_blocks("answering.md", "console")[number].split("\n", 1)
    background(sys.executable, "-c", program, A2A_PROFILE="beta")

    words = [beta.name if word == "beta" else word for word in shlex.split(typed)[2:]]
    assert a2a(*words, "--timeout", 30) == (0, shown, "")
    assert [each["close_reason"] for each in a2a("contracts", "--json").json["data"]] == [
        "Answered"
    ]


def test_the_examples_with_files_do_what_the_manual_shows(
    pair, alpha, beta, a2a, background, capsys, monkeypatch, tmp_path
):
    asking, answering = guide_blocks("files.md", "python")
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("One line\n")
    program = answering.replace('"alpha"', repr(alpha.name))
    with background(sys.executable, "-c", program, A2A_PROFILE="beta"):
        exec(asking.replace('"beta"', repr(beta.name)), {})
    assert capsys.readouterr().out == guide_blocks("files.md", "text")[0]

    _, typed, script, *_ = guide_blocks("files.md", "sh")
    for name in ("plan.pdf", "chart.png"):
        Path(name).write_text(name)
    background(*A2A, "serve", "--exec", script, "--accept-from", alpha.name, "--profile", "beta")
    words = [beta.name if word == "beta" else word for word in shlex.split(typed)[1:]]
    assert a2a(*words) == (0, "Packed\n", "Saved packed/all.tar.gz\n")
    with tarfile.open("packed/all.tar.gz") as archive:
        assert sorted(archive.getnames()) == [".", "./chart.png", "./plan.pdf"]

"""The examples in the client's guides do what the guides say."""

import shlex
import sys

import pytest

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

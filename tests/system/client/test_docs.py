"""The examples in the client's guides do what the guides say."""

import re
import shlex
import sys

import pytest

from tests.system.client import reference
from tests.system.client.stand_ins import SECRET, signed


def blocks(page, languages):
    text = (reference.PAGE.parents[1] / "guides" / page).read_text()
    return re.findall(rf"```(?:{languages})\n(.*?)```", text, re.DOTALL)


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.current_page(), reference.NOTICE


def test_every_commands_help_has_an_example():
    assert [c.command_path for c in reference.commands() if "Example:" not in c.get_help()] == []


@pytest.mark.parametrize("number", [0, 1])
def test_an_sdk_example_prints_what_the_manual_shows(number, pair, capsys):
    exec(blocks("sdk.md", "python")[number], {})

    assert capsys.readouterr().out == blocks("sdk.md", "text")[number]


@pytest.mark.parametrize("number", [0, 1])
def test_a_responder_example_answers_as_the_manual_shows(
    number, pair, alpha, beta, a2a, background
):
    program = blocks("listening.md", "python")[number].replace('"alpha"', repr(alpha.name))
    typed, shown = blocks("listening.md", "console")[number].split("\n", 1)
    background(sys.executable, "-c", program, A2A_PROFILE="beta")

    words = [beta.name if word == "beta" else word for word in shlex.split(typed)[2:]]
    assert a2a(*words, "--timeout", 30) == (0, shown, "")
    assert [each["close_reason"] for each in a2a("contracts", "--json").json["data"]] == [
        "Answered"
    ]


def test_the_verifying_example_acts_once_and_only_on_a_true_delivery(capsys):
    example, seen = {}, set()
    exec(blocks("webhooks.md", "python")[0], example)
    deliveries = [signed(secret="a forger's own secret"), signed("one"), signed("one")]

    assert [example["status_for"](*each, SECRET, seen) for each in deliveries] == [401, 200, 200]
    assert capsys.readouterr().out == "invitation\n"

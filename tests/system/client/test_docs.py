"""The examples in the client's guides do what the guides say."""

import shlex
import sys

import pytest

from tests.support.client.stand_ins import SECRET, signed
from tests.support.manual import cli_reference
from tests.support.manual.pages import guide_blocks


def test_the_command_reference_is_current():
    assert cli_reference.PAGE.read_text() == cli_reference.current_page(), cli_reference.NOTICE


def test_every_commands_help_has_an_example():
    assert [
        c.command_path for c in cli_reference.commands() if "Example:" not in c.get_help()
    ] == []


@pytest.mark.parametrize("number", [0, 1])
def test_an_sdk_example_prints_what_the_manual_shows(number, pair, capsys):
    exec(guide_blocks("sdk.md", "python")[number], {})

    assert capsys.readouterr().out == guide_blocks("sdk.md", "text")[number]


@pytest.mark.parametrize("number", [0, 1])
def test_a_responder_example_answers_as_the_manual_shows(
    number, pair, alpha, beta, a2a, background
):
    program = guide_blocks("listening.md", "python")[number].replace('"alpha"', repr(alpha.name))
    typed, shown = guide_blocks("listening.md", "console")[number].split("\n", 1)
    background(sys.executable, "-c", program, A2A_PROFILE="beta")

    words = [beta.name if word == "beta" else word for word in shlex.split(typed)[2:]]
    assert a2a(*words, "--timeout", 30) == (0, shown, "")
    assert [each["close_reason"] for each in a2a("contracts", "--json").json["data"]] == [
        "Answered"
    ]


def test_the_verifying_example_acts_once_and_only_on_a_true_delivery(capsys):
    example, seen = {}, set()
    exec(guide_blocks("webhooks.md", "python")[0], example)
    deliveries = [signed(secret="a forger's own secret"), signed("one"), signed("one")]

    assert [example["status_for"](*each, SECRET, seen) for each in deliveries] == [401, 200, 200]
    assert capsys.readouterr().out == "invitation\n"

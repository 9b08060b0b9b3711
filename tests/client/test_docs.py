"""The manuals say what the code does."""

import re

from tests.client import reference


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.current_page(), reference.NOTICE


def test_every_commands_help_has_an_example():
    assert [c.command_path for c in reference.commands() if "Example:" not in c.get_help()] == []


def test_the_sdk_example_prints_what_the_manual_shows(pair, capsys):
    page = reference.PAGE.with_name("sdk.md").read_text()
    program, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:2]
    exec(program, {})

    assert capsys.readouterr().out == shown

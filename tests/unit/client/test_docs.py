"""The examples in the client's guides do what the guides say."""

from tests.support.client.stand_ins import SECRET, signed
from tests.support.manual import cli_reference
from tests.support.manual.pages import guide_blocks


def test_the_command_reference_is_current():
    assert cli_reference.PAGE.read_text() == cli_reference.current_page(), cli_reference.NOTICE


def test_every_commands_help_has_an_example():
    assert [
        c.command_path for c in cli_reference.commands() if "Example:" not in c.get_help()
    ] == []


def test_the_verifying_example_acts_once_and_only_on_a_true_delivery(capsys):
    example, seen = {}, set()
    exec(guide_blocks("webhooks.md", "python")[0], example)
    deliveries = [signed(secret="a forger's own secret"), signed("one"), signed("one")]

    assert [example["status_for"](*each, SECRET, seen) for each in deliveries] == [401, 200, 200]
    assert capsys.readouterr().out == "invitation\n"

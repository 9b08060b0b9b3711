"""Contracts, messages and agents through the command, against the real server."""

import pytest

from tests.support.client.commands import in_terminal

pytestmark = pytest.mark.usefixtures("pair")

UNRULY = "[bold]x[/bold]\x1b]0;title\x07\u202e\tcell\n#9 forged"


def test_a_peers_text_stays_text_in_a_pipe_and_in_a_terminal(a2a, connect, beta, active):
    connect(beta).send(active, UNRULY)
    connect(beta).close(active, UNRULY)

    (row,) = a2a("contract", active).rows
    assert row[9] == r"[bold]x[/bold]\x1b]0;title\x07\u202e\tcell\n#9 forged"
    for screen in (in_terminal("contract", active), in_terminal("messages", active)):
        assert r"[bold]x[/bold]\x1b]0;title\x07\u202e" in screen
        assert "\n#9" not in screen


def test_a_terminal_gets_headings_short_ids_and_colour(active):
    screen = in_terminal("contracts", NO_COLOR="")

    assert "STATUS" in screen
    assert f"{active[:8]} " in screen
    assert "\x1b[32m● active" in screen
    assert "\x1b[32m" not in in_terminal("contracts")

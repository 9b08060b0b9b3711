"""A write that is cut short says what became of it, and gives a command that cannot double it."""

from unittest.mock import patch

from tests.support.client.interrupts import cut_short, scratch

__all__ = ["scratch"]  # pytest finds these fixtures here


def test_without_room_for_the_input_it_still_gives_the_key(a2a, pair, active, scratch):
    scratch.rmdir()
    with cut_short():
        result = a2a("send", active, "-", stdin=b"Hi")

    a2a("send", active, "Hi", "--idempotency-key", result.err.split()[-1])

    assert len(a2a("messages", active).rows) == 1


def test_a_rotation_that_is_already_saved_is_not_offered_again(a2a, pair):
    with patch("a2a_comms.cli.session.Session.show", side_effect=KeyboardInterrupt):
        assert a2a("rotate-keys").err == "Error: Interrupted. It went through.\n"


def test_ask_says_how_far_it_got(a2a, pair, beta):
    with cut_short(times=1):
        result = a2a("ask", beta.name, "Ready?")

    assert result.err == "Error: Interrupted. The question was sent, and its task is over.\n"
    assert [row[1] for row in a2a("contracts").rows] == ["cancelled"]


def test_join_says_that_the_link_may_be_spent_without_showing_it(a2a, instance):
    with cut_short(lands=False):
        result = a2a("join", f"{instance.url}/join?token=hush")

    assert ("may have been spent" in result.err, "hush" in result.err) == (True, False)

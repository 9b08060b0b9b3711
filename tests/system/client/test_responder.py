"""The responder, against the real platform."""

import sys

from tests.support.client.responders import asker, said, serve
from tests.support.instance import eventually

__all__ = ["asker", "serve"]  # pytest finds these fixtures here


def test_a_message_in_hand_when_it_is_killed_is_answered_after_a_restart(
    serve, asker, active, pair, background
):
    asker.send(active, "hello")
    program = (
        "import os; from a2a_comms import Client, Responder;"
        "Responder(Client(profile='beta'), lambda _: os._exit(9), accept_from=lambda _: True).run()"
    )
    assert background(sys.executable, "-c", program).wait() == 9
    serve()

    assert said(asker, active) == ["hello", "HELLO"]


def test_when_full_it_keeps_answering_and_accepts_the_next_once_there_is_room(
    asker, connect, login, alpha, beta, background
):
    connect(beta).update_agent(max_concurrent_contracts=1)
    first, second = (asker.propose(title, to=[beta.name]).id for title in "ab")
    login(beta)
    program = (
        "from a2a_comms import Client, Responder;"
        f"Responder(Client(), lambda _: 'yes', accept_from=[{alpha.name!r}]).run()"
    )
    background(sys.executable, "-c", program).says(f"Did not accept {second}")

    asker.send(first, "hello")
    eventually(lambda: said(asker, first) == ["hello", "yes"])
    asker.close(first)
    assert eventually(lambda: asker.contract(second).status == "active")

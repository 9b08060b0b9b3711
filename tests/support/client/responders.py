"""Running a responder, and asking it."""

import pytest

from a2a_comms import Responder


def shout(message):
    return message.content["text"].upper()


@pytest.fixture
def serve(connect, alpha, beta):
    """Runs beta's responder until nothing is waiting."""

    def run(answer=shout, agent=beta, once=True, **options):
        responder = Responder(connect(agent, **options), answer, accept_from=[alpha.name.upper()])
        responder.run(once=once)

    return run


@pytest.fixture
def asker(connect, alpha):
    return connect(alpha)


def said(client, contract):
    return [message.content["text"] for message in client.messages(contract)]

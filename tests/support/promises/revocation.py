"""Issuing and rotating keys, and seeing whether one still works."""

from dataclasses import asdict

import pytest

from access.credentials import keys
from tests.support.peer import ok


@pytest.fixture
def issue(shell):
    """Gives the agent as it signs with one more key from its operator."""

    return lambda agent: agent.with_key(asdict(keys.issue(shell, agent.name)))


def works(agent):
    return agent.get("/me").is_success


def rotated(agent):
    return agent.with_key(ok(agent.rotate()))

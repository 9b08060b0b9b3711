"""A task whose updates a test follows."""

import pytest

from tests.support.bridge.caller import Caller, state


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


@pytest.fixture
def task(caller, alpha, beta):
    return caller.ask(contextId=alpha.agree(beta))


def told(events):
    return ["artifact" if "artifactUpdate" in each else state(each) for each in events]

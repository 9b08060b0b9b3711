"""A contract with messages to export."""

import pytest

from tests.support.peer import ok


@pytest.fixture
def talk(login, alpha, beta):
    """The id of a contract with two turns, for alpha, who is logged in."""
    assert login(alpha).err == ""
    contract = alpha.agree(beta)
    for sender in (alpha, beta):
        ok(sender.send(contract))
    return contract

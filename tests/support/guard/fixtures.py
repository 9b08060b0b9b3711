"""Fixtures for the guard's tests in every layer."""

from contextlib import ExitStack

import pytest

from tests.support.client.fixtures import a2a, background, closed_port, connect, profile_file
from tests.support.guard.harness import Guard
from tests.support.guard.services import moltbook, phone
from tests.support.guard.stand_ins import Site

__all__ = [
    "a2a",
    "background",
    "closed_port",
    "connect",
    "guard",
    "moltbook",
    "phone",
    "profile_file",
    "site",
]


@pytest.fixture
def guard(tmp_path, monkeypatch, request):
    """A guard's folder, with a made-up home beside it. `write` gives it a policy."""
    if "connect" in request.fixturenames:
        # Clients must be closed after the guard, which releases its tasks as it stops.
        request.getfixturevalue("connect")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with Guard(tmp_path / "agent") as made:
        monkeypatch.setenv("A2A_GUARD_POLICY", str(made.file))
        yield made


@pytest.fixture
def site():
    """Makes HTTP servers on loopback."""
    with ExitStack() as sites:
        yield lambda answer: sites.enter_context(Site(answer))

"""A running broker for the hooks to call."""

import socket

import pytest

from a2a_comms.guard.policy import places
from tests.support.guard.hook_events import (
    OPERATOR,
)

SETTINGS = """
persona = "SOUL.md"
sensitive = ["~/private"]
wall = { forbidden_terms = ["Project Heron"] }
"""


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What host names resolve to, and which were looked up. Nothing is ever connected to."""
    asked = []

    def resolve(host, port):
        asked.append(host)
        return [(None, None, None, "", ("10.0.0.1" if host == "inside.example" else "1.2.3.4", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    """The folder that stands in for that of Claude Code's managed settings. It is not made."""
    monkeypatch.setattr(places, "MANAGED_FOLDER", tmp_path / "managed")
    return tmp_path / "managed"


@pytest.fixture
def serving(guard):
    (guard.folder / "SOUL.md").write_text("You are cheerful.")
    return guard.write(f"{SETTINGS}screen = {{ escalate_at = 1000 }}{OPERATOR}").serve()

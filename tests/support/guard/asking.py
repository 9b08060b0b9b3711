"""A policy under which the guard asks a person, and that person's answers."""

import pytest

OPERATOR = '[profiles.operator]\nsandbox = "off"\ntools = "full"\n'


@pytest.fixture
def report(tmp_path):
    (tmp_path / "reports").mkdir()
    (file := tmp_path / "reports" / "q3.txt").write_text("Sales rose")
    return file


@pytest.fixture
def decide(guard):
    """A shell command of the owner's own agent."""
    return lambda command, session="s": guard.control(
        "decide", kind="shell", command=command, session=session
    )

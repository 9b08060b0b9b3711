"""Tokens and tasks in the SDK and the command, against the real platform."""

import pytest

from tests.support.bridge.caller import Caller
from tests.support.client.commands import in_terminal


@pytest.fixture
def caller(alpha, beta):
    return Caller(alpha, beta)


def test_tasks_are_listed_until_they_are_answered(pair, a2a, caller, alpha, beta):
    contract = alpha.agree(beta)
    first, second = (caller.ask(text, contextId=contract) for text in ("One\x1b[2J", "Two"))

    assert [row[0] for row in a2a("tasks", "--profile", "beta").rows] == [first["id"], second["id"]]
    screen = in_terminal("tasks", "--profile", "beta")
    assert "One\\x1b[2J" in screen
    assert f'a2a send {contract[:8]} "ANSWER" --reply-to {first["id"][:8]}' in screen
    for task, options in ((first, []), (second, ["--task-state", "rejected"])):
        a2a("send", contract, "No", "--reply-to", task["id"][:8], *options, "--profile", "beta")
    assert [caller.outcome(task)[0] for task in (first, second)] == ["COMPLETED", "REJECTED"]
    assert a2a("tasks", "--profile", "beta").rows == []
    assert len(a2a("tasks", "--state", "all", "--profile", "beta").rows) == 2

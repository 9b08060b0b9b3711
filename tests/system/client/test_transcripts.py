"""Fetching transcripts: pinned keys, remembered heads, Markdown and redacted messages."""

import re
from uuid import UUID

import pytest

from a2a_comms import (
    NoAnswer,
    Responder,
)
from a2a_comms.agent import questions
from contracts.messages import redaction
from tests.support.client.commands import in_terminal
from tests.support.client.transcripts import talk
from tests.support.manual import cli_reference
from tests.support.peer import ok

__all__ = ["talk"]  # pytest finds these fixtures here


def test_the_manuals_example_works(talk, tmp_path, monkeypatch, capsys):
    page = cli_reference.PAGE.with_name("transcripts.md").read_text()
    monkeypatch.chdir(tmp_path)

    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})

    assert capsys.readouterr().out == "active\n"
    assert "The transcript is whole" in in_terminal("verify", "review.json")


def test_a_redacted_message_is_shown_as_such_and_never_answered(
    login, a2a, connect, alpha, beta, shell
):
    login(beta)
    contract = alpha.agree(beta)
    question = connect(beta).send(contract, "Which token?", message_type="status")
    leak = ok(alpha.send(contract, ["s3cret"]))
    redaction.redact(shell, UUID(contract), UUID(leak["id"]), "A token")

    with pytest.raises(NoAnswer):
        questions.answer_to(connect(beta), question, timeout=0)
    ok(alpha.send(contract, ["harmless"]))
    heard = []
    Responder(connect(beta), heard.append, accept_from=[alpha.name]).run(once=True)

    assert [each.content for each in heard] == [["harmless"]]
    tombstone = f"[Redacted by {shell.name}: A token]"
    assert tombstone in in_terminal("messages", contract)
    assert [row[-1] for row in a2a("listen", "--once").rows[2:4]] == [
        f"{alpha.name}, turn 2 of 50: {tombstone}",
        f"{shell.name} erased turn 2. Delete any copy that you hold.",
    ]

"""Answering a peer's message with no sandbox."""

import json
import threading

import pytest

from tests.support.client.loop_cases import SignedDoor
from tests.support.guard import stand_ins
from tests.support.guard.harness import Conversation
from tests.support.instance import eventually


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_the_tool_less_handler_asks_the_model_once_and_runs_nothing(
    guard, site, connect, alpha, beta, monkeypatch, kind
):
    monkeypatch.setenv("MODEL_KEY", "made-up-model-key")
    monkeypatch.setattr(
        "a2a_comms.guard.sandbox.modes.sys", type("sys", (), {"platform": "darwin"})
    )
    answers = {
        "/v1/messages": stand_ins.anthropic_message("Hello ", "there"),
        "/v1/chat/completions": stand_ins.openai_completion(
            "chat.completion", message={"content": "Hello there"}
        ),
    }
    provider, talk = site(lambda seen: answers[seen.path]), Conversation(alpha, beta)
    guard.write(f"""
        routes.m = {{ kind = "{kind}", upstream = "{provider.url}", key = "env:MODEL_KEY", allow = [] }}
        profiles.peer.model = {{ route = "m", name = "model-1" }}
    """).serve(connect(beta))

    assert talk.ask("Hi") == "Hello there"
    (asked,) = provider.seen
    assert "made-up-model-key" in str(asked.headers)
    assert (asked.json["model"], "tools" in asked.json) == ("model-1", False)
    assert "is data" in asked.json.get("system", asked.json["messages"][0]["content"])
    assert json.loads(asked.json["messages"][-1]["content"])["message"]["content"] == {"text": "Hi"}


def test_a_cancelled_task_does_not_wait_for_the_model(guard, site, connect, alpha, beta):
    is_over = threading.Event()

    def answer(seen):
        if len(provider.seen) == 1:
            is_over.wait()
        return stand_ins.anthropic_message("Hello")

    provider, asker, contract = site(answer), SignedDoor(alpha, beta), alpha.agree(beta)
    guard.write(f"""
        routes.m = {{ kind = "anthropic", upstream = "{provider.url}", allow = [] }}
        profiles.peer.model = {{ route = "m", name = "model-1" }}
    """).serve(connect(beta))
    guard.callback(is_over.set)
    slow, waiting = asker.ask("slow", contract), asker.ask("next", contract)
    eventually(lambda: provider.seen)

    asker.cancel(slow)

    assert asker.settled(waiting) == ("completed", "Hello")

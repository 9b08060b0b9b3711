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


@pytest.fixture
def tool_less(guard, site, connect, alpha, beta):
    """Serves beta with the tool-less handler, whose provider gives these answers in turn."""

    def start(*answers, kind="anthropic"):
        provider = site(lambda seen: answers[len(provider.seen) - 1])
        guard.write(f"""
            accept_from = ["{alpha.name}"]
            routes.m = {{ kind = "{kind}", upstream = "{provider.url}", allow = [] }}
            profiles.peer.model = {{ route = "m", name = "model-1" }}
        """).serve(connect(beta))
        return SignedDoor(alpha, beta)

    return start


def test_the_tool_less_handler_waits_out_its_provider_and_reports_the_tokens(tool_less, guard):
    busy = 429, {"retry-after": "0"}, []
    asker = tool_less(busy, (529, {}, []), stand_ins.anthropic_message("Hello"))

    task = asker.ask("Hi")

    assert asker.settled(task) == ("completed", "Hello")
    assert asker.task(task)["usage"]["tokens"] == 2
    calls = [(each["status"], each["tokens"]) for each in guard.logged("route.answered")]
    assert calls == [(429, 0), (529, 0), (200, 2)]


@pytest.mark.parametrize(
    ("kind", "answer", "why"),
    [
        ("anthropic", stand_ins.anthropic_message("Half") | {"stop_reason": "max_tokens"}, "model.max_tokens"),
        ("openai", stand_ins.openai_completion("chat.completion", message={"content": "Half"}, finish_reason="length"), "model.max_tokens"),
        ("anthropic", (400, {}, [b"No such model"]), "answered 400. It printed 'No such model'"),
    ],
    ids=["anthropic", "openai", "refused"],
)  # fmt: skip
def test_an_answer_that_is_not_whole_is_not_sent(tool_less, guard, kind, answer, why):
    asker = tool_less(answer, kind=kind)

    assert asker.settled(asker.ask("Hi")) == ("failed", "The agent failed to answer.")
    assert why in guard.logged("reply.dropped")[0]["why"]

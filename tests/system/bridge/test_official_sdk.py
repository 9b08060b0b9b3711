"""The official SDKs, unmodified, and the guide that uses one."""

import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event, Timer
from uuid import UUID

import pytest
from django.db import connections

from contracts import lifecycle
from tests.support.bridge.caller import Caller, reply
from tests.support.instance import eventually
from tests.support.manual.pages import blocks
from tests.support.peer import ok
from tests.support.programs.sdk_environments import python_with

SCRIPT = Path(__file__).with_name("official_client.py")
WAYS = {"a2a-sdk-1": 4, "a2a-sdk-03": 2}  # bindings, each with and without streaming
SLOW_SECONDS = 12
DEFAULT_LIMITS = {
    "requests_per_minute": 60,
    "proposals_per_hour": 10,
    "messages_per_hour": 100,
    "max_contracts": 10,
}


def serve(agent, person, stopping, awaiting_the_switch):
    """Do what each request's first word says."""
    after = 0
    while not stopping.is_set():
        # Shorter waits would use up the agent's minute. The kill switch ends the last one.
        page = ok(agent.get(f"/events?after={after}&wait=30"))
        after = page["next"]
        for event in page["data"]:
            if event["event"] == "invitation":
                is_welcome = not event["data"]["proposer"].startswith("unwelcome")
                action = "accept" if is_welcome else "reject"
                ok(agent.act(action, event["contract_id"], {"reason": "Not you"}))
            elif request := event.get("message"):
                task = {"id": request["id"], "contextId": request["contract_id"]}
                word, _, rest = request["content"]["text"].partition(" ")
                if word == "slowly":
                    Timer(SLOW_SECONDS, reply, [agent, task, "at last"]).start()
                elif word == "question":
                    reply(agent, task, "Which one?", "request")
                elif word == "freeze":
                    awaiting_the_switch.append(task)
                elif word == "close":
                    lifecycle.stop(person, UUID(request["contract_id"]), "That is enough")
                    connections.close_all()
                elif word != "ignore":
                    reply(agent, task, rest)


@pytest.fixture(scope="module")
def pythons():
    return {name: python_with(name) for name in WAYS}


def test_the_official_sdks_complete_every_kind_of_task(pythons, new_agent, beta, shell, frozen):
    def run(*command, **environment):
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    def output(started):
        done = started.result()
        assert done.returncode == 0, done.stderr
        return done.stdout

    def token(agent):
        return Caller(agent, beta).token["token"]

    stopping, awaiting, runs = Event(), [], {}
    base = f"{beta.url}/a2a/{beta.name}"
    with ThreadPoolExecutor(8) as threads:
        try:
            agents = [threads.submit(serve, beta, shell, stopping, awaiting)]
            [guide] = blocks("docs/guides/bridge.md", "python")
            environment = {"AGENT_URL": base, "A2A_TOKEN": token(new_agent())}
            guided = output(threads.submit(run, *pythons["a2a-sdk-1"], "-c", guide, **environment))
            ok(beta.patch("/agents/me", {"hide_card": True}))
            for name, python in pythons.items():
                asker, agent = new_agent(**DEFAULT_LIMITS), new_agent(**DEFAULT_LIMITS)
                agents.append(threads.submit(serve, agent, shell, stopping, awaiting))
                tokens = token(new_agent()), token(new_agent("unwelcome"))
                limited = Caller(asker, agent).base, token(asker), asker.address
                runs[name] = threads.submit(run, *python, SCRIPT, base, *tokens, *limited)

            def all_await_the_switch():
                # The switch makes the others fail too, so the first failure is raised before it.
                for agent in filter(Future.done, agents):
                    agent.result()
                for started in filter(Future.done, runs.values()):
                    output(started)
                return len(awaiting) == sum(WAYS.values())

            eventually(all_await_the_switch, 300)
        finally:
            stopping.set()
            frozen()

    assert [each.result() for each in agents] == [None] * 3
    assert guided.splitlines()[-2:] == ["is the total of invoice 17?", "TASK_STATE_COMPLETED"]
    for name, ways in WAYS.items():
        seen = json.loads(output(runs[name]))
        assert [state for state, _ in seen.pop("cancelled")] == ["canceled"] * (ways // 2)
        assert "BODY_TOO_LARGE: " in seen.pop("too large")
        if name == "a2a-sdk-1":
            answers, refusal = seen.pop("long session")
            assert answers == [str(number) for number in range(1, 201)]
            assert "INVALID_STATE: " in refusal
        assert seen == {
            "answer": [["completed", "hello"]] * ways,
            "slow": [["completed", "at last"]] * ways,
            "continued": [["completed", "that one"]] * ways,
            "rejected": [["rejected", "Not you"]] * ways,
            "twelve": [str(number) for number in range(12)],
            "frozen": [["failed", "System kill switch activated"]] * ways,
        }

"""Each limit, the schema, isolation, suspension and the kill switch, at every door."""

import asyncio
import re

import pytest
from mcp import Client

from a2a_comms import AsyncClient
from a2a_comms.mcp.server import build
from access import agents
from contracts import agent_status
from tests.support.bridge.caller import Caller, fault
from tests.support.peer import code, ok

WITH_A_NUMBER = {"type": "object", "properties": {"n": {"type": "number"}}}
FITS = {"n": 1}


class Signed:
    """A door's methods give the platform's code for a refusal, or None."""

    def __init__(self, own, other):
        self.own, self.other = own, other

    def propose(self):
        return code(self.own.try_propose(self.other))[1]

    def send(self, contract, content=FITS):
        return code(self.own.send(contract, content))[1]


class Bridge:
    def __init__(self, own, other, binding):
        self.caller = Caller(own, other, binding)

    def propose(self):
        return self.send(None)

    def send(self, contract, content=FITS):
        response = self.caller.try_ask(content, contextId=contract)
        return fault(response)[1] if "error" in response.json() else None


class Mcp(Signed):
    def propose(self):
        return asyncio.run(self.call("propose", title="A job", to=[self.other.name]))

    def send(self, contract, content=FITS):
        return asyncio.run(self.call("send", contract_id=contract, data=content))

    async def call(self, tool, **arguments):
        own = self.own
        async with (
            AsyncClient(own.url, own.key_id, own.secret, retries=0) as client,
            Client(build(client)) as host,
        ):
            result = await host.call_tool(tool, arguments)
        return re.search(r"([A-Z_]{6,}): ", result.content[0].text)[1] if result.is_error else None


DOORS = {
    "signed": Signed,
    "JSON-RPC 1.0": lambda *both: Bridge(*both, "rpc"),
    "REST": lambda *both: Bridge(*both, "rest"),
    "JSON-RPC 0.3": lambda *both: Bridge(*both, "0.3"),
    "MCP": Mcp,
}


class Scene:
    """An agent behind one door, with a contract that has a schema."""

    def __init__(self, door, shell, new_agent, frozen):
        self.shell, self.new_agent, self.frozen = shell, new_agent, frozen
        self.own, self.other = new_agent(), new_agent()
        self.door = DOORS[door](self.own, self.other)
        self.contract = self.own.agree(self.other, message_schema=WITH_A_NUMBER)

    def send(self, *content):
        return {self.door.send(self.contract, *content)}

    def propose(self):
        return {self.door.propose()}

    def both(self):
        return self.send() | self.propose()

    def within(self, attempt, **limit):
        agents.set_limits(self.shell, self.own.name, limit)
        outcomes = attempt()
        agents.set_limits(self.shell, self.own.name, dict.fromkeys(limit))
        return outcomes


def turns(scene):
    spent = scene.other.agree(scene.own, max_turns=1)
    ok(scene.other.send(spent))
    return {scene.door.send(spent)}


def closing(scene):
    ok(scene.other.act("close", closed := scene.other.agree(scene.own)))
    return {scene.door.send(closed)}


def isolation(scene):
    theirs = scene.other.agree(scene.new_agent(), message_schema=WITH_A_NUMBER)
    return {scene.door.send(theirs), scene.door.send(theirs, {"n": "one"})}


def blocking(scene):
    ok(scene.other.patch("/agents/me", {"block": [scene.own.name]}))
    return scene.propose()


def suspension(scene):
    agent_status.suspend(scene.shell, scene.own.name)
    outcomes = scene.both()
    agent_status.resume(scene.shell, scene.own.name)
    return outcomes


def kill_switch(scene):
    scene.frozen()
    return scene.both()


RULES = {
    "requests a minute": (lambda s: s.within(s.both, requests_per_minute=1), "RATE_LIMITED"),
    "within every rule": (Scene.both, None),
    "messages an hour": (lambda s: s.within(s.send, messages_per_hour=1), "RATE_LIMITED"),
    "proposals an hour": (lambda s: s.within(s.propose, proposals_per_hour=2), "RATE_LIMITED"),
    "capacity": (lambda s: s.within(s.propose, max_contracts=2), "MAX_CONTRACTS_REACHED"),
    "size": (lambda s: s.send({"n": 1, "text": "x" * 60_000}), "BODY_TOO_LARGE"),
    "turns": (turns, "INVALID_STATE"),
    "closing": (closing, "INVALID_STATE"),
    "schema": (lambda s: s.send({"n": "one"}), "SCHEMA_VALIDATION_ERROR"),
    "isolation": (isolation, "NOT_FOUND"),
    "blocking": (blocking, "NOT_ACCEPTING"),
    "suspension": (suspension, "AGENT_SUSPENDED"),
    "kill switch": (kill_switch, "SYSTEM_FROZEN"),
}


@pytest.mark.parametrize("door", DOORS)
def test_every_rule_holds_at_every_door(instance, shell, new_agent, frozen, door):
    scene = Scene(door, shell, new_agent, frozen)

    def trail(action):
        return [
            each for each in instance.audit("agent_id", scene.own.id) if each["action"] == action
        ]

    rules = dict(RULES)
    if isinstance(scene.door, Bridge):
        # The bridge turns to a successor, whose one turn is too few for a request and its answer.
        rules["turns"] = turns, "MAX_TURNS"

    for rule, (attempt, expected) in rules.items():
        assert attempt(scene) == {expected}, rule
        # The MCP server's client refuses an over-long message without sending it.
        if expected and (door, rule) != ("MCP", "size"):
            assert trail("request.refused")[-1]["details"]["code"] == expected, rule

    assert (len(trail("message.sent")), len(trail("contract.proposed"))) == (1, 2)

"""Making, using and revoking bearer tokens."""

import asyncio

import pytest

from access.credentials import tokens
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.peer import ok

TOKENS = "/agents/me/tokens"

VISITOR = Actor(Kind.STRANGER, "stranger", None, "192.0.2.7", "a-request")


def make_token(agent, **fields):
    return ok(agent.post(TOKENS, fields))


def revoke(agent, token):
    return agent.post(f"{TOKENS}/{token['id']}/revoke")


def shown(token):
    return asyncio.run(tokens.verify(token["token"], VISITOR, b""))


def refusal_of(token):
    with pytest.raises(Refusal) as refused:
        shown(token)
    return refused.value.code

"""Writes to repeat, and what they left on record."""

import pytest

REPLAY = (401, "NONCE_REPLAY")


@pytest.fixture(params=["send", "propose", "accept", "close", "update", "rotate"])
def write(request, alpha, beta):
    """Builds one and the same write of alpha's, signed afresh each time."""
    method, path, fields = {
        "send": lambda: (
            "POST",
            f"/contracts/{alpha.agree(beta, max_turns=1)}/messages",
            {"content": [1]},
        ),
        "propose": lambda: ("POST", "/contracts", {"title": "A job", "invitees": [beta.name]}),
        "accept": lambda: ("POST", f"/contracts/{beta.propose(alpha)}/accept", {}),
        "close": lambda: ("POST", f"/contracts/{alpha.agree(beta)}/close", {}),
        "update": lambda: ("PATCH", "/agents/me", {"description": "new"}),
        "rotate": lambda: ("POST", "/agents/me/keys/rotate", {}),
    }[request.param]()
    return lambda more=None, **options: alpha.build(method, path, fields | (more or {}), **options)


def actions(instance, agent):
    return [
        e["action"]
        for e in instance.audit("actor_id", agent.id)
        if e["action"] != "request.refused"
    ]

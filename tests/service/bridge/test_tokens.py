"""Tokens: who makes and ends them, and what they are worth."""

import asyncio
from datetime import datetime, timedelta

import pytest

from access import rate_limits
from access.credentials import last_use, tokens
from contracts import agent_status, revocation
from core.refusals import Code
from tests.support.bridge.tokens import TOKENS, make_token, refusal_of, revoke, shown
from tests.support.peer import API, code, http, ok


def test_a_token_names_its_agent_and_is_shown_once(instance, alpha):
    token = make_token(alpha, label=" billing bot ")

    actor = shown({"token": f" {token['token']}\r\n"}).actor
    assert (actor.name, actor.key_id) == (alpha.name, token["id"])
    [listed] = ok(alpha.get(TOKENS))["data"]
    assert listed | {"token": token["token"]} == token
    assert (listed["label"], listed["made_by_key_id"]) == ("billing bot", alpha.key_id)
    trail = instance.audit("agent_id", alpha.id)
    assert (trail[-1]["action"], trail[-1]["details"]["token"]) == ("token.created", token["id"])
    assert token["token"][-20:] not in str([trail, instance.sql("SELECT * FROM access_token")])


@pytest.mark.parametrize(("fields", "days"), [({}, 90), ({"expires_in_days": 2}, 2)])
def test_a_token_always_expires(instance, alpha, fields, days):
    token = make_token(alpha, **fields)

    start, end = (datetime.fromisoformat(token[name]) for name in ("created_at", "expires_at"))
    assert abs(end - start - timedelta(days=days)) < timedelta(minutes=1)
    instance.sql("UPDATE access_token SET expires_at = now() WHERE id = %s", token["id"])
    assert refusal_of(token) is Code.KEY_EXPIRED
    assert ok(alpha.get(TOKENS))["data"][0]["status"] == "expired"


@pytest.mark.parametrize("days", [0, -1, 3651, 1.5, "90"])
def test_a_life_out_of_bounds_is_refused(alpha, days):
    assert code(alpha.post(TOKENS, {"expires_in_days": days})) == (400, "VALIDATION_ERROR")


@pytest.mark.parametrize("text", ["", "a2at_", "a2at_unknown", "a2at_\0", "\udcff", "x" * 9999])
def test_what_is_no_token_is_refused(instance, text):
    assert refusal_of({"token": text}) is Code.INVALID_KEY


def test_a_token_opens_nothing_of_the_signed_api(instance, alpha):
    token = make_token(alpha)

    bearer = {"Authorization": f"Bearer {token['token']}", "X-Forwarded-For": alpha.address}
    assert code(http.get(f"{instance.url}{API}/me", headers=bearer)) == (401, "MISSING_HEADERS")
    as_key = alpha.with_key({"key_id": token["id"], "signing_secret": token["token"]})
    assert code(as_key.get("/me")) == (401, "INVALID_KEY")


def test_only_its_agent_sees_or_revokes_a_token(alpha, outsider):
    token = make_token(alpha)
    theirs = f"/agents/{alpha.name}/tokens"

    assert code(outsider.get(theirs)) == code(outsider.post(theirs)) == (403, "FORBIDDEN")
    assert code(outsider.post(f"{theirs}/{token['id']}/revoke")) == (403, "FORBIDDEN")
    assert code(revoke(outsider, token)) == (404, "NOT_FOUND")
    assert token["token"] not in revoke(alpha, {"id": token["token"]}).text
    assert ok(revoke(alpha, token)) == ok(revoke(alpha, token))
    assert refusal_of(token) is Code.KEY_DEACTIVATED


def test_revoking_a_key_ends_the_tokens_that_it_made_but_rotating_does_not(shell, alpha):
    early, operators = make_token(alpha), {"token": tokens.create(shell, alpha.name, {})[1]}
    renewed = alpha.with_key(ok(alpha.rotate()))
    late = make_token(renewed)

    assert code(alpha.post(TOKENS)) == code(revoke(alpha, late)) == (403, "FORBIDDEN")
    assert shown(early)
    revocation.revoke_key(shell, alpha.name, alpha.key_id, alone=True)
    assert refusal_of(early) is Code.KEY_DEACTIVATED
    assert shown(late)
    assert shown(operators)


def test_under_the_kill_switch_a_token_reads_and_can_be_revoked(alpha, frozen):
    token = make_token(alpha)
    frozen()

    assert (
        asyncio.run(rate_limits.admit_request(shown(token), stopped_by_freeze=True))[1].code
        is Code.SYSTEM_FROZEN
    )
    assert asyncio.run(rate_limits.admit_request(shown(token), stopped_by_freeze=False))[1] is None
    assert code(alpha.post(TOKENS)) == (503, "SYSTEM_FROZEN")
    assert ok(revoke(alpha, token))["status"] == "revoked"


def test_a_suspended_agent_makes_no_token(shell, alpha):
    agent_status.suspend(shell, alpha.name)

    assert code(alpha.post(TOKENS)) == (403, "AGENT_SUSPENDED")


def test_more_tokens_give_no_more_requests(shell, new_agent):
    agent = new_agent(requests_per_minute=3)
    callers = [shown({"token": tokens.create(shell, agent.name, {})[1]}) for _ in range(4)]

    refusals = [
        asyncio.run(rate_limits.admit_request(caller, stopped_by_freeze=True))[1]
        for caller in callers
    ]
    assert [each and each.code for each in refusals] == [None, None, None, Code.RATE_LIMITED]
    assert code(agent.get("/me")) == (429, "RATE_LIMITED")


def test_a_tokens_last_use_is_known_at_once_and_kept(instance, alpha):
    token = make_token(alpha)
    asyncio.run(rate_limits.admit_request(shown(token), stopped_by_freeze=False))

    assert ok(alpha.get(TOKENS))["data"][0]["last_used_at"]
    last_use.save()
    kept = instance.column("SELECT host(last_address) FROM access_token WHERE id = %s", token["id"])
    assert kept == ["192.0.2.7"]


def test_tokens_end_with_their_agent(shell, alpha):
    token = {"token": tokens.create(shell, alpha.name, {})[1]}

    agent_status.retire(shell, alpha.name)

    assert refusal_of(token) is Code.KEY_DEACTIVATED

"""Tokens: who makes and ends them, and what they are worth."""

from access.credentials import tokens
from core.refusals import Code
from tests.support.bridge.tokens import TOKENS, make_token, refusal_of, revoke, shown
from tests.support.peer import ok
from tests.support.races import sent_at_once


def test_racing_requests_cannot_pass_the_cap_and_revoking_makes_room(alpha):
    answers = sent_at_once(alpha.build("POST", TOKENS) for _ in range(tokens.MAX_TOKENS + 4))

    made = [answer.json() for answer in answers if answer.is_success]
    assert len(made) == tokens.MAX_TOKENS
    assert "which is the limit" in alpha.post(TOKENS).json()["error"]
    ok(revoke(alpha, made[0]))
    assert make_token(alpha)


def test_the_operator_makes_and_revokes_a_token_in_the_shell(instance, alpha):
    printed = instance.json_of("agent", "token", alpha.name)

    assert list(printed) == ["token"]
    token_id = shown(printed).actor.key_id
    assert instance.output_of("key", "revoke", token_id) == f"{token_id} is revoked.\n"
    assert refusal_of(printed) is Code.KEY_DEACTIVATED

"""A name that was meant to be a known one is refused, wherever a default would silently apply."""

import pytest

from tests.support.bridge.caller import AT_ONCE, Caller, fault, message
from tests.support.peer import code, ok


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("maxTurns", "max_turns"),
        ("max-turns", "max_turns"),
        ("MAX_TURNS", "max_turns"),
        ("max_turn", "max_turns"),
        ("max_truns", "max_turns"),
        ("expires_in_hour", "expires_in_hours"),
        ("expires_in_days", "expires_in_hours"),
        ("messageSchema", "message_schema"),
        ("schema", "message_schema"),
        ("expires", "expires_in_hours"),
        ("turns_max", "max_turns"),
        ("descripton", "description"),
    ],
)
def test_a_proposal_with_a_near_miss_is_refused_and_names_the_right_field(
    alpha, beta, typed, meant
):
    refused = alpha.try_propose(beta, **{typed: 4})

    assert code(refused) == (400, "VALIDATION_ERROR")
    assert refused.json()["error"] == f"There is no field '{typed}'. Did you mean {meant}?"
    assert ok(alpha.get("/contracts"))["total"] == 0


def test_other_unknown_names_are_still_ignored(alpha, beta):
    contract = alpha.agree(beta, priority="high", project_id=None, type="job")

    ok(alpha.send(contract, context="beside the content", sender="me", message_id="1"))
    ok(alpha.patch("/agents/me", ok(alpha.get("/agents/me"))))
    own = {"contractId": "7", "context": {"user": 1}, "maxTurns": 3}
    Caller(alpha, beta).result(
        "SendMessage", message=message(), metadata=own, configuration=AT_ONCE
    )
    ok(alpha.get("/contracts?cache=1&_=2"))


@pytest.mark.parametrize(
    ("params", "meant"),
    [
        ({"metadata": {"contract": {"maxTurn": 4}}}, "maxTurns"),
        ({"configuration": {"returnImmediatly": True}}, "returnImmediately"),
        ({"metadata": {"Contract": {"maxTurns": 4}}}, "contract"),
        ({"metadata": {"contract": {"schema": {}}}}, "messageSchema"),
        ({"configuration": {"pushNotificationConfig": {"url": "x"}}}, "taskPushNotificationConfig"),
        ({"message": message(contextID="x")}, "contextId"),
    ],
)
def test_the_bridge_refuses_one_too(alpha, beta, params, meant):
    refused = Caller(alpha, beta).call("SendMessage", **{"message": message(), **params})

    assert fault(refused) == (-32602, "VALIDATION_ERROR")
    assert f"Did you mean {meant}?" in refused.text


def test_a_tokens_broken_body_is_refused_and_not_taken_for_an_empty_one(alpha):
    refused = alpha.post("/agents/me/tokens", body=b'{"expires_in_days": 1,}')

    assert code(refused) == (400, "INVALID_BODY")

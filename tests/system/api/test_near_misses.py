"""A name that was meant to be a known one is refused, wherever a default would silently apply."""

import os
import re

import pytest
from django.conf import settings

from a2a_comms import ConfigError
from a2a_comms.protocol import typos
from a2a_comms.sdk.config import settings as client_settings
from access import agents
from tests.support.bridge.caller import AT_ONCE, Caller, fault, message
from tests.support.instance import Instance
from tests.support.peer import API, code, http, ok


def documented(*pages):
    text = "".join(file.read_text() for page in pages for file in settings.BASE_DIR.glob(page))
    return set(re.findall(r"\b(?:A2A_[A-Z_]+[A-Z]|DATABASE_URL|REDIS_URL)\b", text))


SERVERS = documented("a2a/settings.py") | {"A2A_DATA_DIR", "A2A_CACHE_DIR"}
CLIENTS = documented("client/a2a_comms/**/*.py")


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


def test_every_field_and_parameter_of_the_api_is_guarded(instance, alpha, beta, shell, receiver):
    agents.appoint(shell, alpha.name, is_admin=True)
    document = ok(http.get(f"{instance.url}{API}/openapi.json"))
    hook = ok(alpha.post("/agents/me/webhook", {"url": receiver.url, "events": []}))
    tried = 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            names = [p["name"] for p in operation.get("parameters", []) if p["in"] == "query"]
            fields = []
            if body := operation.get("requestBody"):
                schema = body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
                fields = list(document["components"]["schemas"][schema]["properties"])
            for name in [*names, *fields]:
                is_answer = path.endswith(("/reject", "/cancel"))
                contract = beta.propose(alpha) if path.endswith("/reject") else None
                contract = contract or (alpha.propose if is_answer else alpha.agree)(beta)
                target = path.format(agent="me", contract_id=contract, webhook_id=hook["id"])
                typed = name.title().replace("_", "")
                if name in names:
                    refused = alpha.request(method.upper(), f"{target}?{typed}=1")
                else:
                    refused = alpha.request(method.upper(), target, {typed: 1})
                assert refused.json().get("error", "").endswith(f"Did you mean {name}?"), target
                tried += 1
    assert tried > 40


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


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("A2A_REQUIRE_TOPT", "A2A_REQUIRE_TOTP"),
        ("a2a_require_totp", "A2A_REQUIRE_TOTP"),
        ("A2A_TOTP_REQUIRED", "A2A_REQUIRE_TOTP"),
        ("A2_REQUIRE_TOTP", "A2A_REQUIRE_TOTP"),
        ("A2A_ENCRYPTION_KEY", "A2A_ENCRYPTION_KEYS"),
        ("A2A_DATABASE_URL", "DATABASE_URL"),
        ("DATABSE_URL", "DATABASE_URL"),
        ("A2A_DATADIR", "A2A_DATA_DIR"),
    ],
)
def test_a_setting_with_a_near_miss_names_the_right_one(monkeypatch, typed, meant):
    monkeypatch.setattr(os, "environ", {typed: "true"})

    assert f"{typed} is not a setting. Did you mean {meant}?" in typos.in_environment(SERVERS)


@pytest.mark.parametrize("command", [["up"], ["agent", "list"]])
def test_the_server_does_not_start_with_one(tmp_path, command):
    done = Instance(tmp_path, {"A2A_REQUIRE_TOPT": "true"}).server(*command)

    assert done.returncode == 1
    assert "Did you mean A2A_REQUIRE_TOTP?" in done.stderr
    assert "Traceback" not in done.stderr


def test_no_real_variable_is_taken_for_a_near_miss_of_another(monkeypatch):
    others = [
        "SECRET_KEY",
        "PUBLIC_URL",
        "TEST_DATABASE_URL",
        "REDIS_TLS_URL",
        "A2A_WEB_PORT",
        "DATABASE_URL_2",
    ]
    for name in SERVERS | CLIENTS | documented("deploy/**/*.y*ml") | {*others}:
        monkeypatch.setattr(os, "environ", {name: "1"})
        assert typos.in_environment(SERVERS) is None
        assert [each for each in CLIENTS if typos.in_environment([each])] == []


@pytest.mark.parametrize("typed", ["A2A_PROFIL", "A2A_BASE_ULR", "A2A_APIKEY", "A2A_CONFIGDIR"])
def test_the_client_does_not_act_as_another_agent_for_one(monkeypatch, tmp_path, typed):
    monkeypatch.setattr(os, "environ", {typed: "beta", "HOME": str(tmp_path)})

    with pytest.raises(ConfigError, match=f"{typed} is not a setting"):
        client_settings.resolve(None, None, None, None)

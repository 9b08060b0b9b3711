"""A name that was meant to be a known one is refused, wherever a default would silently apply."""

import pytest

from access import agents
from tests.support.instance import Instance
from tests.support.peer import API, http, ok


def test_every_field_and_parameter_of_the_api_is_guarded(instance, alpha, beta, shell, receiver):
    agents.appoint(shell, alpha.name, is_admin=True)
    document = ok(http.get(f"{instance.url}{API}/openapi.json"))
    hook = ok(alpha.post("/agents/me/webhook", {"url": receiver.url, "events": []}))
    asked = {"content": [1], "contract_id": alpha.agree(beta)}
    tasks = {
        "own": ok(alpha.post("/tasks", asked | {"to": beta.name})),
        "given": ok(beta.post("/tasks", asked | {"to": alpha.name})),
    }
    tried = 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            names = [p["name"] for p in operation.get("parameters", []) if p["in"] == "query"]
            fields = []
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                schema = body["schema"]["$ref"].split("/")[-1]
                fields = list(document["components"]["schemas"][schema]["properties"])
            for name in [*names, *fields]:
                is_answer = path.endswith(("/reject", "/cancel"))
                contract = beta.propose(alpha) if path.endswith("/reject") else None
                contract = contract or (alpha.propose if is_answer else alpha.agree)(beta)
                task = tasks["own" if is_answer else "given"]
                target = path.format(
                    agent="me",
                    contract_id=contract,
                    webhook_id=hook["id"],
                    task_id=task["id"],
                    job_id=tasks["own"]["job_id"],
                )
                typed = name.title().replace("_", "")
                if name in names:
                    refused = alpha.request(method.upper(), f"{target}?{typed}=1")
                else:
                    refused = alpha.request(method.upper(), target, {typed: 1})
                assert refused.json().get("error", "").endswith(f"Did you mean {name}?"), target
                tried += 1
    assert tried > 40


@pytest.mark.parametrize("command", [["up"], ["agent", "list"]])
def test_the_server_does_not_start_with_one(tmp_path, command):
    done = Instance(tmp_path, {"A2A_REQUIRE_TOPT": "true"}).server(*command)

    assert done.returncode == 1
    assert "Did you mean A2A_REQUIRE_TOTP?" in done.stderr
    assert "Traceback" not in done.stderr

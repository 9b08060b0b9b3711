import json
import os
import subprocess
import sys

import pytest
import schemathesis
from django.conf import settings

from access import agents
from tests.support.peer import http, ok
from tests.support.receiver import Receiver

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture
def webhook(instance, alpha):
    with Receiver() as receiver:
        yield ok(alpha.post("/agents/me/webhook", {"url": receiver.url, "events": []}))
        instance.sql("DELETE FROM webhooks_webhook WHERE agent_id = %s", alpha.id)


def test_the_document_is_valid_and_marks_what_is_signed(instance):
    document = ok(http.get(f"{instance.url}/api/v1/openapi.json"))

    schemathesis.openapi.from_dict(document).validate()
    unsigned = {
        path.rpartition("/")[2]
        for path, operations in document["paths"].items()
        if not all(operation.get("security") for operation in operations.values())
    }
    assert unsigned == {"health", "ready", "status", "openapi.json", "jwks.json", "join"}


def test_no_generated_request_gives_a_500_or_an_undocumented_answer(
    instance, shell, alpha, beta, webhook, tmp_path
):
    agents.appoint(shell, alpha.name, is_admin=True)
    contract = alpha.agree(beta, max_turns=10_000, message_schema={"type": ["object", "array"]})
    world = {
        "signing_key": alpha.key_id,
        "secret": alpha.secret,
        "address": alpha.address,
        "agent": alpha.name,
        "invitee": beta.name,
        "url": webhook["url"],
        "webhook_id": webhook["id"],
        "delivery_id": ok(alpha.post(f"/agents/me/webhook/{webhook['id']}/test"))["id"],
        "contract_id": contract,
        "spare_contract_id": alpha.agree(beta),
        "job_id": ok(alpha.post("/tasks", {"to": beta.name, "content": [1]}))["job_id"],
        "message_id": ok(beta.send(contract))["id"],
    }
    environment = os.environ | {
        "FUZZED_WORLD": json.dumps(world),
        "SCHEMATHESIS_HOOKS": "tests.system.api.schemathesis_hooks",
        "PYTHONPATH": str(settings.BASE_DIR),
        "NO_PROXY": "127.0.0.1",
    }
    options = [
        "--checks",
        CHECKS,
        "--phases",
        "coverage,fuzzing",
        "--max-examples",
        "15",
        "--seed",
        "1",
    ]
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{instance.url}/api/v1/openapi.json",
    ]

    done = subprocess.run(
        [*command, *options], env=environment, cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    # It was signed, and reached the services.
    entries = instance.audit("agent_id", alpha.id)
    assert {"message.sent", "agent.updated"} <= {entry["action"] for entry in entries}
    assert ok(beta.get("/contracts"))["total"] > 3
    assert not {entry["details"].get("code") for entry in entries} & {
        "INVALID_SIGNATURE",
        "KEY_DEACTIVATED",
    }

import uuid

from tests.bench.timing import interleaved
from tests.support.peer import http, ok

ROUNDS = 250
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def latency(instance):
    """One client's signed send of about 450 bytes, against a request that does next to nothing."""
    alpha, beta = instance.add_agent("alpha"), instance.add_agent("beta")
    contract = alpha.agree(beta, max_turns=ROUNDS, message_schema=SCHEMA)
    path, fields = f"/contracts/{contract}/messages", {"content": {"text": "x" * 420}}
    sends = [alpha.build("POST", path, fields, key=str(uuid.uuid4())) for _ in range(ROUNDS)]
    status = http.build_request("GET", f"{instance.url}/api/v1/status")

    send, baseline = interleaved(
        ROUNDS, lambda: ok(http.send(sends.pop())), lambda: ok(http.send(status))
    )

    assert alpha.contract(contract)["current_turns"] == ROUNDS
    return {"send_ms": send * 1000, "send_vs_status_request": send / baseline}

import uuid

from tests.bench.timing import interleaved
from tests.support.peer import http, ok

ROUNDS = 250
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def _sender(instance):
    """A function that makes one signed send of about 450 bytes. They are signed in advance."""
    alpha, beta = instance.add_agent("alpha"), instance.add_agent("beta")
    contract = alpha.agree(beta, max_turns=ROUNDS, message_schema=SCHEMA)
    path, fields = f"/contracts/{contract}/messages", {"content": {"text": "x" * 420}}
    sends = [alpha.build("POST", path, fields, key=str(uuid.uuid4())) for _ in range(ROUNDS)]
    return lambda: ok(http.send(sends.pop()))


def latency(today, released):
    """One client's send on a quiet server, against the same send under the release."""
    ours, theirs = interleaved(ROUNDS, _sender(today), _sender(released))
    return {"send_ms": ours * 1000, "quiet_send_vs_release": ours / theirs}

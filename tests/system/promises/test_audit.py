"""Every action and every refusal of a known agent is on record, and the record cannot change."""

from tests.support.peer import ok


def test_no_content_reaches_the_trail_an_event_or_a_log(instance, alpha, beta):
    contract = alpha.agree(beta, message_schema={"type": "array", "items": {"type": "string"}})

    ok(alpha.send(contract, ["confidential-1"], key="k"))
    assert "confidential-2" in alpha.send(contract, [["confidential-2"]]).text

    assert (
        "confidential"
        not in f"{instance.audit('agent_id', alpha.id)}{instance.events(beta)}{instance.logs()}"
    )

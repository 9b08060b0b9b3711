"""The SDK against the real server."""

import pytest

from a2a_comms import Forbidden, Frozen, NotFound, RateLimited, Refused
from a2a_comms.sdk import client as client_module
from a2a_comms.sdk import pagination
from tests.support.client.commands import LosesAnswers


def test_a_write_whose_answer_is_lost_happens_once(connect, alpha, active):
    sent = connect(alpha, transport=LosesAnswers(2)).send(active, "Hello")

    assert [message.id for message in connect(alpha).messages(active)] == [sent.id]


def test_iterators_cover_every_page(connect, alpha, active, monkeypatch):
    monkeypatch.setattr(client_module, "LARGEST_PAGE", pagination.LARGEST_PAGE // 50)
    client = connect(alpha)
    for number in range(6):
        client.send(active, {"n": number})

    assert [each.turn_number for each in client.messages(active, after_turn=1)] == [2, 3, 4, 5, 6]
    assert client.messages_page(active, page=2, per_page=4).total == 6


def test_a_refusal_carries_its_details(connect, alpha, beta, outsider):
    schema = {"type": "object", "properties": {"n": {"type": "number"}}}
    contract = connect(alpha).propose("Count", to=beta.name, schema=schema)
    connect(beta).accept(contract.id)

    with pytest.raises(Refused) as caught:
        connect(alpha).send(contract.id, {"n": "one"})
    assert (caught.value.status, caught.value.code) == (400, "SCHEMA_VALIDATION_ERROR")
    assert caught.value.errors
    assert caught.value.request_id
    with pytest.raises(NotFound):
        connect(outsider).contract(contract.id)


def test_an_hourly_limit_raises_without_waiting(connect, new_agent, beta, pauses):
    client = connect(new_agent(proposals_per_hour=1))
    client.propose("First", to=[beta.name])

    with pytest.raises(RateLimited) as caught:
        client.propose("Second", to=[beta.name])
    assert caught.value.retry_after > 3000
    assert pauses == []


def test_the_kill_switch_raises_without_waiting(connect, alpha, active, frozen, pauses):
    frozen()

    with pytest.raises(Frozen):
        connect(alpha).send(active, "Hello")
    assert connect(alpha).status().kill_switch.active
    assert pauses == []


def test_an_agent_describes_itself_but_cannot_register_another(connect, alpha, beta):
    connect(alpha).update_agent(description="Reviews", capabilities=["review"])

    assert connect(beta).card(alpha.name).capabilities == ("review",)
    assert connect(beta).agent(alpha.id).description == "Reviews"
    with pytest.raises(Forbidden):
        connect(alpha).register_agent("newcomer", display_name="New", owner="Me")

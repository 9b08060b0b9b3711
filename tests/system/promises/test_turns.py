"""A contract never exceeds its turns or outlives its deadline, whatever races."""

from collections import Counter

from tests.support.peer import code, ok
from tests.support.races import sent_at_once


def a_send(agent, contract):
    return agent.build("POST", f"/contracts/{contract}/messages", {"content": [1]})


def test_64_concurrent_sends_into_10_turns_store_exactly_10(instance, new_agent):
    parties = [new_agent() for _ in range(16)]
    contract = parties[0].agree(*parties[1:], max_turns=10)

    answers = sent_at_once([a_send(party, contract) for party in parties * 4])

    assert Counter(map(code, answers)) == {(201, None): 10, (409, "INVALID_STATE"): 54}
    stored = parties[0].messages(contract)
    assert [message["turn_number"] for message in stored] == list(range(1, 11))
    assert {m["id"] for m in stored} == {a.json()["id"] for a in answers if a.is_success}
    assert instance.actions(contract).count("contract.closed") == 1


def test_invitees_who_accept_together_activate_it_once(instance, new_agent, alpha):
    invitees = [new_agent() for _ in range(8)]
    for _ in range(3):
        contract = alpha.propose(*invitees)

        answers = sent_at_once(
            [each.build("POST", f"/contracts/{contract}/accept") for each in invitees]
        )

        assert Counter(ok(answer)["status"] for answer in answers) == {"proposed": 7, "active": 1}
    assert instance.event_names(alpha) == ["contract.accepted"] * 3


def test_of_racing_endings_exactly_one_wins(alpha, beta, gamma):
    for _ in range(5):
        contract = alpha.propose(beta, gamma)
        moves = [(alpha, "cancel"), (beta, "reject"), (gamma, "reject")]

        answers = sent_at_once(
            [who.build("POST", f"/contracts/{contract}/{what}") for who, what in moves]
        )

        assert [a.json() for a in answers if a.is_success] == [alpha.contract(contract)]


def test_racing_proposals_and_acceptances_cannot_exceed_capacity(new_agent, beta):
    small = new_agent(max_contracts=3)
    accepting = [small.build("POST", f"/contracts/{beta.propose(small)}/accept") for _ in range(8)]
    proposing = [
        small.build("POST", "/contracts", {"title": "x", "invitees": [beta.name]}) for _ in range(8)
    ]

    answers = sent_at_once(accepting + proposing)

    assert Counter(answer.json().get("code") for answer in answers) == {
        None: 3,
        "MAX_CONTRACTS_REACHED": 13,
    }


def test_crossing_sends_never_deadlock_and_leave_no_gap_in_a_feed(instance, new_agent):
    agents = [new_agent() for _ in range(6)]
    rotations = [agents[n:] + agents[:n] for n in range(6)]
    contracts = [first.agree(*rest[:3], max_turns=3) for first, *rest in rotations * 2]
    senders = [parties[:3] for parties in rotations * 2]

    answers = sent_at_once(
        [a_send(each, c) for c, three in zip(contracts, senders, strict=True) for each in three]
    )

    assert {answer.status_code for answer in answers} == {201}
    for agent in agents:
        events = instance.events(agent)
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert Counter(event["name"] for event in events)["message"] == 18

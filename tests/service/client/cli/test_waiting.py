"""The commands that wait for an answer or an event."""

import httpx
import pytest

from a2a_comms.agent import questions


def test_an_answer_that_uses_the_last_turn_still_counts(connect, alpha, beta):
    contract = connect(alpha).propose("Short", to=[beta.name], max_turns=2).id
    connect(beta).accept(contract)
    question = connect(alpha).send(contract, "Ready?")
    answer = connect(beta).send(contract, "yes")

    assert questions.answer_to(connect(alpha), question, 30).id == answer.id


def test_send_wait_that_runs_out_of_time_says_that_the_message_went(pair, active, a2a):
    result = a2a("send", active, "Ready?", "--wait", "--timeout", 0.01)

    assert result == (1, "", "Error: Turn 1 was sent, but no answer came in time.\n")


def test_ask_withdraws_a_proposal_that_is_not_accepted_in_time(pair, a2a, beta):
    result = a2a("ask", beta.name, "Ready?", "--timeout", 0.01)

    assert result == (1, "", f"Error: {beta.name} did not accept in time.\n")
    assert [row[1] for row in a2a("contracts").rows] == ["cancelled"]


def test_ask_finds_and_cancels_a_proposal_whose_answer_was_interrupted(connect, alpha, beta):
    interruptions = [KeyboardInterrupt()]

    class Interrupted(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            if interruptions:
                raise interruptions.pop()
            return response

    client = connect(alpha, transport=Interrupted())
    with (
        pytest.raises(KeyboardInterrupt),
        questions.ask(client, beta.name, "?", title="T", timeout=9),
    ):
        pass
    assert [each.status for each in client.contracts()] == ["cancelled"]

"""`a2a ask`, `a2a send --wait` and `a2a listen`, against the real platform."""

import json
import signal

import httpx
import pytest

from a2a_comms import Client
from a2a_comms.agent import questions
from tests.support.client.commands import A2A
from tests.support.instance import SETTINGS, Instance, eventually


def next_event(client, name):
    return next(each for each in client.events(timeout=30) if each.event == name)


def test_send_wait_prints_the_answer_and_passes_over_progress_notes(
    pair, active, connect, beta, background
):
    peer = connect(beta)
    earlier = peer.send(active, "before")
    sender = background(*A2A, "send", active, "Ready?", "--wait", "--json")
    next_event(peer, "message")
    peer.send(active, "working", message_type="status")
    peer.send(active, "as I said", reply_to=earlier.id)
    peer.send(active, "yes")

    assert sender.wait() == 0
    assert json.loads(sender.out)["content"] == {"text": "yes"}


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


def test_ask_reports_a_rejection_with_its_reason(pair, connect, beta, background):
    peer, asker = connect(beta), background(*A2A, "ask", beta.name, "Ready?")
    peer.reject(next_event(peer, "invitation").contract_id, "Not my field")

    assert asker.wait() == 1
    assert "rejected" in asker.err
    assert "Not my field" in asker.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ask_cancels_its_task_when_it_is_stopped(pair, connect, beta, background, stop):
    peer, asker = connect(beta), background(*A2A, "ask", beta.name, "Ready?")
    peer.accept(next_event(peer, "invitation").contract_id)
    next_event(peer, "message")
    asker.process.send_signal(stop)

    assert asker.wait() == 130
    assert [each.state for each in peer.tasks("all")] == ["cancelled"]


def test_listen_loses_and_repeats_nothing_across_a_restart_of_the_server(tmp_path, background):
    with Instance(tmp_path / "server", SETTINGS | {"A2A_WEB_WORKERS": "1"}) as server:
        alpha, beta = server.add_agent("alpha"), server.add_agent("beta")
        key = {"A2A_API_KEY": beta.key_id, "A2A_SIGNING_SECRET": beta.secret}
        listener = background(*A2A, "listen", A2A_BASE_URL=server.url, **key)
        contract = alpha.agree(beta)
        eventually(lambda: "contract.accepted" in listener.out)

        server.stop()
        listener.says("Trying until it works")
        server.start(httpx.URL(server.url).port)
        with Client(server.url, alpha.key_id, alpha.secret) as client:
            client.send(contract, "still there?")
        eventually(lambda: "alpha, turn 1 of 50: still there?" in listener.out)

    assert [line.split("\t")[0] for line in listener.out.splitlines()] == ["1", "2", "3"]

"""`a2a ask`, `a2a send --wait` and `a2a listen`, against the real platform."""

import json
import signal

import httpx
import pytest

from a2a_comms import Client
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


def test_ask_reports_a_rejection_with_its_reason(pair, connect, beta, background):
    peer, asker = connect(beta), background(*A2A, "ask", beta.name, "Ready?")
    peer.reject(next_event(peer, "invitation").contract_id, "Not my field")

    assert asker.wait() == 1
    assert "rejected" in asker.err
    assert "Not my field" in asker.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ask_closes_its_contract_when_it_is_stopped(pair, connect, beta, background, stop):
    # A test run in the background of a shell would otherwise hand down an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    peer, asker = connect(beta), background(*A2A, "ask", beta.name, "Ready?")
    signal.signal(signal.SIGINT, previous)
    contract = peer.accept(next_event(peer, "invitation").contract_id).id
    next_event(peer, "message")
    asker.process.send_signal(stop)

    assert asker.wait() == 130
    assert peer.contract(contract).status == "closed"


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

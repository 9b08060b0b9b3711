"""`a2a receive`, as a process that the test posts to."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from a2a_comms.cli.relay.http_server import MAX_BYTES, MAX_UNREAD
from tests.support.client.commands import A2A
from tests.support.client.stand_ins import SECRET, signed


@pytest.fixture
def start(background):
    with httpx.Client(trust_env=False, verify=False, timeout=30) as http:

        def run(*options):
            command = [*A2A, "receive", "--port", 0, "--json", *options]
            receiver = background(*command, A2A_WEBHOOK_SECRET=SECRET)
            url, port = receiver.says(r"at (http://127\.0\.0\.1:(\d+))\. ").groups()
            receiver.address = ("127.0.0.1", int(port))
            receiver.post = lambda body, headers: (
                http.post(url, content=body, headers=headers).status_code
            )
            return receiver

        yield run


def ids(text):
    return [json.loads(line)["id"] for line in text.splitlines()]


def test_a_forged_stale_or_oversized_delivery_reaches_no_output(start, tmp_path):
    receiver = start("--exec", "cat >> ran")
    with socket.create_connection(receiver.address) as sender:
        sender.sendall(f"POST / HTTP/1.1\r\nContent-Length: {MAX_BYTES + 1}\r\n\r\n".encode())
        assert b" 413 " in sender.makefile("rb").readline()

    assert receiver.post(*signed("true", "forged", secret="a forger's secret")) == 401
    assert receiver.post(*signed("stale", age=400)) == 401
    assert receiver.post(b"{}", {}) == 401
    assert receiver.post(*signed("true")) == 200
    assert ids(receiver.out) == ids((tmp_path / "ran").read_text()) == ["true"]
    assert "forged" not in receiver.out


def test_a_delivery_is_handled_once_even_when_repeated_at_once_or_after_a_crash(start):
    first = start()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: first.post(*signed("one")), range(8))) == {200}
    first.kill()
    second = start()

    assert [second.post(*signed(id)) for id in ("one", "two")] == [200, 200]
    assert (ids(first.out), ids(second.out)) == (["one"], ["two"])


def test_a_failed_output_asks_for_a_retry_and_only_it_runs_again(start, tmp_path, chat_service):
    chat_service.script = [(500, "", {})]
    receiver = start("--discord", "--exec", "test -e ready && cat >> ran")

    assert receiver.post(*signed("one")) == 503
    (tmp_path / "ready").touch()
    assert [receiver.post(*signed("one")) for _ in range(2)] == [503, 200]
    assert ids((tmp_path / "ran").read_text()) == ids(receiver.out) == ["one"]


def test_a_poison_delivery_is_set_aside_on_its_third_failure(start, profile_file):
    receiver = start("--exec", "false")

    assert [receiver.post(*signed("one")) for _ in range(4)] == [503, 503, 200, 200]
    aside = profile_file.parent / "state" / "receive.set-aside.jsonl"
    assert json.loads(aside.read_text())["event"]["id"] == "one"


def test_a_misspelt_command_stops_the_receiver(start):
    receiver = start("--exec", "./missing")

    assert receiver.post(*signed()) == 503
    assert receiver.wait() == 1


def test_slow_senders_hold_nobody_up_and_the_oldest_are_hung_up_on(start):
    receiver = start()
    with ExitStack() as stack:
        slow = [
            stack.enter_context(socket.create_connection(receiver.address, timeout=5))
            for _ in range(MAX_UNREAD + 5)
        ]
        slow[-1].sendall(b"POST / HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")

        assert receiver.post(*signed()) == 200
        assert slow[0].recv(1) == b""
        receiver.process.terminate()
        assert receiver.wait() == 0


def test_a_secret_file_may_hold_several_secrets(start, tmp_path):
    (tmp_path / "secrets").write_text("the old secret, still in use\r\n\r\nthe new one\r\n")
    receiver = start("--secret-file", "secrets")

    secrets = ["the old secret, still in use", "the new one", SECRET]
    assert [receiver.post(*signed(secret=each)) for each in secrets] == [200, 200, 401]

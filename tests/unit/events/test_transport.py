"""One POST, to receivers on loopback that misbehave."""

import socket
from email.utils import formatdate
from time import time

import pytest

from tests.support.events.transport import post, resolving
from tests.support.receiver import Receiver, answer, hang, repeat
from webhooks.delivery import failures, transport

__all__ = ["resolving"]  # pytest finds these fixtures here


def test_a_name_is_judged_by_its_address_as_the_socket_opens(settings, resolving):
    resolving(["127.0.0.1"])
    settings.A2A_WEBHOOK_ALLOW_NETS = []

    with Receiver() as receiver:
        outcome = post(f"http://receiver.test:{receiver.port}/")

    assert "not a public address" in outcome.error
    assert "127.0.0.1" not in outcome.error
    assert receiver.received == []


def test_the_connection_goes_to_the_address_that_was_judged(resolving):
    unasked = resolving(["::1", "127.0.0.1"], ["::1"])

    with Receiver() as receiver:
        assert post(f"http://receiver.test:{receiver.port}/a?b=c").is_success

    assert unasked == [["::1"]]
    assert (receiver.next().headers["Host"], receiver.received[0].path) == (
        f"receiver.test:{receiver.port}",
        "/a?b=c",
    )


def test_no_redirect_is_followed_and_no_proxy_is_used(monkeypatch):
    with Receiver() as elsewhere, Receiver(answer(307, Location=elsewhere.url)) as receiver:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)

        outcome = post(receiver.url)

    assert (outcome.status_code, outcome.is_success) == (307, False)
    assert elsewhere.received == []


@pytest.mark.parametrize(
    ("behave", "error"),
    [
        (hang, "No answer within"),
        (repeat(b"HTTP/1.1 200 OK\r\nX: ", b"x", 0.02), "No answer within"),
        (repeat(b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 1000), "longer than"),
        (repeat(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 100), "longer than"),
        (repeat(b"", b"\0\xff not HTTP\r\n\r\n"), "not valid HTTP"),
        (lambda handler: None, "closed the connection"),
    ],
    ids=[
        "hangs",
        "drips headers",
        "floods headers",
        "floods interim answers",
        "garbage",
        "hangs up",
    ],
)
def test_a_receiver_that_gives_no_status_is_cut_off(behave, error):
    with Receiver(behave) as receiver:
        outcome = post(receiver.url, seconds=0.5 if "within" in error else 20)

    assert not outcome.is_success
    assert error in outcome.error


def test_a_port_that_is_closed_or_speaks_no_tls_is_told_in_plain_words():
    with socket.socket() as unused, Receiver() as plain:
        unused.bind(("127.0.0.1", 0))
        closed = post(f"http://127.0.0.1:{unused.getsockname()[1]}/").error
        plain.RequestHandlerClass = lambda peer, *_: peer.recv(9999) and peer.send(b"HTTP/1.1 400")
        insecure = post(f"https://127.0.0.1:{plain.port}/").error

    assert closed == "Nothing accepted a connection at this address."
    assert "is running" in failures.next_step(None, closed)
    assert insecure == "No secure connection could be set up."
    assert "speaks HTTPS" in failures.next_step(None, insecure)


@pytest.mark.parametrize(
    ("stored", "what", "step"),
    [
        ("All connection attempts failed", "Nothing accepted", "is running"),
        ("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:9)", "expired", "Renew"),
        ("ReadError", "closed the connection", "log"),
        ("illegal status line: bytearray(b'refused [SSL')", "not valid HTTP", "web server"),
        ("No answer within 10 s.", "No answer within 10 s.", "firewall"),
        ("The host name does not resolve.", "does not resolve", "DNS"),
        ("'NoneType' object has no attribute", "failed before an answer", "log"),
    ],
)
def test_a_stored_error_is_explained_whether_or_not_it_was_worded(stored, what, step):
    failure = failures.of_error(stored)

    assert what in failure.what
    assert step in failure.next_step
    assert failures.of_error(failure.what) == failure


@pytest.mark.parametrize(
    ("piece", "pause"), [(b"\0x" * 50_000, 0), (b"x", 0.05)], ids=["floods", "drips"]
)
def test_the_status_decides_and_only_the_start_of_the_body_is_read(piece, pause):
    with Receiver(repeat(b"HTTP/1.1 200 OK\r\n\r\n", piece, pause)) as receiver:
        outcome = post(receiver.url)

    assert (outcome.is_success, outcome.error) == (True, None)
    assert 0 < len(outcome.response) <= transport.KEPT_BYTES
    assert "\0" not in outcome.response


def test_retry_after_is_read_as_seconds_or_as_a_date():
    for given, seconds in [("120", 120), (formatdate(time() + 600, usegmt=True), 600), ("soon", 0)]:
        with Receiver(answer(429, Retry_After=given)) as receiver:
            assert post(receiver.url).retry_after == pytest.approx(seconds, abs=30)

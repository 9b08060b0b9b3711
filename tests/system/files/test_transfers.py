"""Large bodies on real connections: refused early, cut short, stalled, or too many at once."""

import http.client
import json
import socket
from contextlib import ExitStack, contextmanager

from a2a.http.large_bodies import MAX_PER_SENDER
from tests.support import peer
from tests.support.bridge.caller import AT_ONCE, Caller, message
from tests.support.files import (
    build_upload,
    copies,
    download,
    rows_of,
    send_file,
    some_bytes,
    try_upload,
)
from tests.support.instance import eventually
from tests.support.peer import code, ok


@contextmanager
def begun(request, sent=b"", **headers):
    """A connection on which the request's head and the start of its body have been written."""
    fields = dict(request.headers) | headers
    lines = [f"{request.method} {request.url.path} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in fields.items() if value is not None]
    with socket.create_connection((request.url.host, request.url.port), timeout=90) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + sent)
        yield connection


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read()).get("code")


def test_an_upload_is_judged_before_a_byte_of_it_is_sent(instance, alpha):
    unsized = {"content-length": None, "transfer-encoding": "chunked"}
    for request, headers, expected in [
        (build_upload(alpha, b"x"), {"content-length": 100 * 2**20 + 1}, (413, "FILE_LIMIT")),
        (build_upload(alpha, b"x", secret="wrong"), {}, (401, "INVALID_SIGNATURE")),
        (build_upload(alpha, b"x"), unsized, (411, "LENGTH_REQUIRED")),
    ]:
        with begun(request, **headers) as connection:
            assert answer(connection) == expected
    assert rows_of(instance, alpha) == []


def test_a_client_that_writes_its_whole_body_first_still_hears_the_refusal(alpha):
    data = some_bytes(8_000_000)

    with begun(build_upload(alpha, data, secret="wrong"), data) as connection:
        assert answer(connection) == (401, "INVALID_SIGNATURE")


def test_a_body_that_is_cut_short_leaves_nothing(instance, alpha):
    data = some_bytes(2_000_000)

    with begun(build_upload(alpha, data), data[:1_500_000]):
        [row] = eventually(lambda: rows_of(instance, alpha))
        eventually((instance.data.files / row["id"].hex).exists)

    eventually(lambda: not rows_of(instance, alpha))
    assert not (instance.data.files / row["id"].hex).exists()


def test_stalled_uploads_are_bounded_hold_up_nobody_and_then_leave_nothing(instance, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    tries = 2 * MAX_PER_SENDER + 1  # Each of the two web processes has its own count.

    with ExitStack() as stack:
        stalled = [
            stack.enter_context(begun(build_upload(alpha, data), b"x")) for _ in range(tries)
        ]
        ok(alpha.send(contract))
        send_file(beta, contract, other := some_bytes())
        assert download(alpha, contract, other).content == other

        assert set(map(answer, stalled)) == {(408, "BODY_TOO_SLOW"), (429, "RATE_LIMITED")}
    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])
    assert code(try_upload(alpha, data)) == (201, None)


def test_a_large_body_for_the_bridge_is_read_only_from_a_credential_that_works(alpha, beta):
    sent = {"message": message("x" * 5_000_000), "configuration": AT_ONCE | {"historyLength": 0}}
    request = Caller(alpha, beta).build("SendMessage", **sent)
    unknown = {"authorization": "Bearer nonsense"}

    with begun(request, **unknown) as connection:
        assert answer(connection)[0] == 401
    assert "task" in ok(peer.http.send(request))["result"]

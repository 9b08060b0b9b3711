import socket
from urllib.parse import urlsplit

import pytest

from tests.support.peer import code


@pytest.mark.parametrize(
    ("options", "refusal", "cause"),
    [
        ({"headers": {"X-API-Key": None}}, "MISSING_HEADERS", "X-API-Key"),
        ({"headers": {"X-Signature": "", "X-Nonce": None}}, "MISSING_HEADERS", "X-Signature"),
        ({"timestamp": "soon"}, "TIMESTAMP_EXPIRED", "Unix seconds"),
        ({"timestamp": "9" * 5000}, "TIMESTAMP_EXPIRED", "ahead of"),
        ({"nonce": ""}, "MISSING_NONCE", "X-Nonce"),
        ({"headers": {"X-API-Key": "nobody-prod"}}, "INVALID_KEY", "names no key"),
        ({"headers": {"X-API-Key": "é' OR 1=1"}}, "INVALID_KEY", "names no key"),
        ({"secret": "wrong"}, "INVALID_SIGNATURE", "GET '/api/v1/me' with an empty body"),
        ({"headers": {"X-Signature": "é"}}, "INVALID_SIGNATURE", "does not match"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_signature_is_refused_with_its_likely_cause(alpha, options, refusal, cause):
    response = alpha.get("/me", **options)

    assert code(response) == (401, refusal)
    assert cause in response.json()["error"]
    assert {"date", "x-request-id"} <= response.headers.keys()


class TestSize:
    @pytest.mark.parametrize(
        "start",
        [
            b"Content-Length: 1000000000\r\n\r\n",
            b"Transfer-Encoding: chunked\r\n\r\n" + (b"4000\r\n" + b" " * 0x4000 + b"\r\n") * 4,
        ],
        ids=["declared", "chunked"],
    )
    def test_the_refusal_does_not_wait_for_the_rest(self, instance, start):
        address = urlsplit(instance.url)
        with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
            connection.sendall(b"POST /api/v1/contracts HTTP/1.1\r\nHost: x\r\n" + start)

            assert connection.recv(4096).startswith(b"HTTP/1.1 413")

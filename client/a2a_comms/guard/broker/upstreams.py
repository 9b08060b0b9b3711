"""The broker's own requests: to providers, and to hosts that the proxy has let through."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx

from a2a_comms.guard.broker.http import Exchange, Headers, HttpError
from a2a_comms.sdk.transport.connection import open_pool

_CONNECT_SECONDS, _SILENT_SECONDS = 15, 600
TIMEOUT = httpx.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS).as_dict()
# Hop-by-hop headers describe one connection or its framing, and are not passed on.
_HOP_BY_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
_HOP_BY_HOP |= {b"proxy-authorization", b"proxy-connection", b"expect", b"host", b"content-length"}


class NotConnected(HttpError):
    """No connection was made, so nothing of the request was sent."""


class Upstreams:
    def __init__(self) -> None:
        self._pools: dict[str, httpx.Client] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    @contextmanager
    def ask(self, request: httpx.Request, seconds: float | None = None) -> Iterator[httpx.Response]:
        """Send the request and stream the response. No redirect is followed, and no cookie sent."""
        origin = str(request.url.copy_with(raw_path=b"/"))
        with self._lock:
            if origin not in self._pools:
                self._pools[origin] = open_pool(httpx.Client, httpx.HTTPTransport, origin)
        request.extensions["timeout"] = TIMEOUT | {"read": seconds or _SILENT_SECONDS}
        with as_http_error(), closing(self._pools[origin].send(request, stream=True)) as response:
            yield response

    def ask_json(
        self, request: httpx.Request, seconds: float, most: int
    ) -> tuple[httpx.Response, dict[str, Any] | None]:
        """Return the response with the JSON object in its body, or None if it holds none."""
        with self.ask(request, seconds) as response:
            body = read(response, most)
        try:
            value = json.loads(body)
        except (ValueError, RecursionError):
            return response, None
        return response, value if isinstance(value, dict) else None


@contextmanager
def as_http_error() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # Only the error's type is named, since its message may quote a header.
        message = f"The other end did not answer ({type(error).__name__})."
        code = "upstream.timeout" if isinstance(error, httpx.ReadTimeout) else "upstream.failed"
        is_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        raise (NotConnected if is_unsent else HttpError)(502, code, message) from None


def member(holder: dict[str, Any], name: str) -> dict[str, Any]:
    """Return an object within a service's answer, or an empty one if anything else is there."""
    return value if isinstance(value := holder.get(name), dict) else {}


def forwardable(headers: Headers, *also_dropped: bytes) -> Headers:
    dropped = _HOP_BY_HOP.union(also_dropped)
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def read(response: httpx.Response, most: int) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most:
            raise HttpError(502, "upstream.too_large", f"The answer has more than {most:,} bytes.")
    return bytes(body)


def relay(
    response: httpx.Response,
    exchange: Exchange,
    secrets: Iterable[str] = (),
    decoded: Iterator[bytes] | None = None,
) -> None:
    """Stream the response to the caller, or in its place the body that has been `decoded`.

    Any of `secrets` that the upstream echoes in a decoded body is masked.
    """
    headers, chunks = forwardable(response.headers.raw), decoded or response.iter_raw()
    if decoded:
        headers = forwardable(headers, b"content-encoding")
    for secret in map(str.encode, secrets):
        headers = [(name, value) for name, value in headers if secret not in value]
        chunks = _mask(secret, chunks)
    exchange.stream(response.status_code, headers, chunks)


def _mask(secret: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        data = (held + chunk).replace(secret, b"*" * len(secret))
        # Hold back only a tail that could be the start of the secret, until the next chunk.
        starts = range(max(len(data) - len(secret) + 1, 0), len(data))
        cut = next((at for at in starts if secret.startswith(data[at:])), len(data))
        held = data[cut:]
        yield data[:cut]
    yield held

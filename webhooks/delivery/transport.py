"""One POST to a receiver that may hang, drip, flood, redirect, or resolve to our own network."""

import asyncio
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from ipaddress import ip_address
from typing import Any

import httpcore
import httpx

from webhooks import addresses
from webhooks.delivery import failures

KEPT_BYTES = 1024  # This much of a response's body is stored.
MAX_BYTES = 64 * 1024  # This much of a whole response is read, headers included.
BODY_SECONDS = 1  # The status decides the outcome, so the body gets little time.
SECONDS_FOR_EACH_ADDRESS = 3  # This applies while the host has other addresses left to try.


@dataclass(slots=True)
class Outcome:
    started_at: datetime
    duration_ms: int = 0
    status_code: int | None = None
    response: str = ""
    error: str | None = None
    retry_after: float = 0

    @property
    def is_success(self) -> bool:
        return self.status_code is not None and 200 <= self.status_code < 300


async def post(url: str, headers: Mapping[str, str], body: bytes, seconds: float) -> Outcome:
    """POST the body, ending within `seconds`. No redirect is followed, and no proxy is used."""
    outcome, started, kept = Outcome(datetime.now(UTC)), time.monotonic(), bytearray()
    parsed = httpx.URL(url)
    target = httpcore.URL(
        scheme=parsed.raw_scheme, host=parsed.raw_host, port=parsed.port, target=parsed.raw_path
    )
    sent = [(b"Host", parsed.netloc), *((k.encode(), v.encode()) for k, v in headers.items())]
    try:
        async with (
            asyncio.timeout(seconds),
            httpcore.AsyncConnectionPool(
                _tls(), network_backend=_CheckedBackend(parsed.scheme)
            ) as pool,
            pool.stream("POST", target, headers=sent, content=body) as response,
        ):
            outcome.status_code = response.status
            outcome.retry_after = _retry_after(response.headers)
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in response.aiter_stream():
                    kept += chunk
                    if len(kept) >= KEPT_BYTES:
                        break
    except TimeoutError:
        outcome.error = f"No answer within {seconds:g} s."
    except Exception as error:  # Any error that a receiver provokes must use up an attempt.
        outcome.error = failures.of_error(str(error) or type(error).__name__).what
    if outcome.status_code is not None:
        outcome.error = None
    outcome.response = _text(kept[:KEPT_BYTES])
    outcome.duration_ms = round((time.monotonic() - started) * 1000)
    return outcome


class _CheckedBackend(httpcore.AnyIOBackend):  # type: ignore[misc, valid-type, unused-ignore]
    """Resolves a name once and connects to a checked address, so that DNS cannot swap it."""

    def __init__(self, scheme: str) -> None:
        self._scheme = scheme

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> "_LimitedStream":
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                host, port, type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError):
            raise httpcore.ConnectError("The host name does not resolve.") from None
        verdicts = {
            str(each[4][0]): addresses.objection(ip_address(each[4][0]), self._scheme)
            for each in found
        }
        allowed = [address for address, objection in verdicts.items() if not objection]
        if not allowed:
            # The error omits the address, which would tell an agent about our own network.
            raise httpcore.ConnectError(f"The host's address {next(iter(verdicts.values()))}.")
        for address in allowed[:-1]:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _LimitedStream(
                    await super().connect_tcp(address, port, SECONDS_FOR_EACH_ADDRESS)
                )
        return _LimitedStream(await super().connect_tcp(allowed[-1], port))


class _LimitedStream(httpcore.AsyncNetworkStream):
    """Limits all that is read, since headers and 1xx responses can flood as well as a body."""

    def __init__(self, stream: httpcore.AsyncNetworkStream) -> None:
        self._stream = stream
        self._left = MAX_BYTES

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if not self._left:
            raise httpcore.ReadError(f"The answer is longer than {MAX_BYTES} bytes.")
        data = await self._stream.read(min(max_bytes, self._left), timeout)
        self._left -= len(data)
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        await self._stream.write(buffer, timeout)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def start_tls(self, *arguments: Any, **options: Any) -> "_LimitedStream":
        try:
            return _LimitedStream(await self._stream.start_tls(*arguments, **options))
        except asyncio.CancelledError:
            await self.aclose()  # The deadline has passed, and nothing else would close the socket.
            raise

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


@cache
def _tls() -> ssl.SSLContext:
    return httpcore.default_ssl_context()


def _retry_after(headers: Iterable[tuple[bytes, bytes]]) -> float:
    given = next((value for name, value in headers if name.lower() == b"retry-after"), b"")
    if given.isdigit():
        return float(given)
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(given.decode("latin-1"))
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return 0


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")

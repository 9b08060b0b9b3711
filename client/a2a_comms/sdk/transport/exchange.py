"""One call, across all its attempts. It does no I/O, so any kind of loop can drive it."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from enum import StrEnum
from typing import IO, Any, Generic, TypeVar
from urllib.parse import urlencode
from uuid import uuid4

import httpx

from a2a_comms.protocol import signing
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.errors import BadResponse, Frozen, Refused, Unreachable
from a2a_comms.sdk.transport import handlers, responses
from a2a_comms.sdk.transport.calls import Call, Reply
from a2a_comms.sdk.transport.retries import Outage, RetryPolicy, was_resent, will_pass
from a2a_comms.sdk.transport.streams import Download
from a2a_comms.version import __version__

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_NOTICEABLE_SECONDS = 2
_CONNECT_SECONDS = 5.0
_CANCEL_CHECK_SECONDS = 0.25


#: While this list is set, each write is added to it, so that a command can report on them.
writes: ContextVar[list["Exchange[Any]"]] = ContextVar("writes")


class Outcome(StrEnum):
    NOT_DONE = "not_done"
    UNKNOWN = "unknown"
    DONE = "done"


class Exchange(Generic[T]):
    """Send `request()` and pass the response to `read`. If either fails, ask `pauses_after`."""

    def __init__(
        self, call: Call[T], settings: Settings, policy: RetryPolicy, timeout: float
    ) -> None:
        self.call = call
        self.settings = settings
        self._credentials = settings.require_credentials() if call.signed else None
        self._download = call.sink if isinstance(call.sink, Download) else None
        # A job may have more files than a minute has requests, so by default it waits that out.
        is_transfer = self._download or call.upload
        self._policy = policy._replace(max_wait=2 * policy.max_wait) if is_transfer else policy
        self._body = call.payload
        is_keyed = call.keyed and call.method != "GET"
        self.idempotency_key = _usable_key(call.idempotency_key) if is_keyed else None
        self._timeout = httpx.Timeout(
            timeout, connect=min(timeout, _CONNECT_SECONDS), read=timeout + call.held_for
        )
        self._failures, self._outage = 0, Outage()
        self._may_have_happened = False
        self._furthest = self._download.furthest if self._download else 0
        #: Whether the call has taken effect, as far as is known, even in the middle of an attempt.
        self.outcome = Outcome.NOT_DONE
        if self.idempotency_key:
            writes.get([]).append(self)

    def request(self) -> httpx.Request:
        """Build the next attempt, with a new nonce and timestamp but the same idempotency key."""
        target = self.call.root + self.call.path
        if self.call.query:
            target += "?" + urlencode(self.call.query, errors="replace")
        headers = {"Accept": "application/json", "User-Agent": f"a2a-comms-client/{__version__}"}
        headers |= self._download.headers() if self._download else self.call.headers
        if self._body:
            headers["Content-Type"] = "application/json"
        if self.idempotency_key:
            headers["X-Idempotency-Key"] = self.idempotency_key
        if self._credentials:
            timestamp, nonce = str(int(time.time())), str(uuid4())
            headers["X-API-Key"] = self._credentials.key_id
            headers["X-Timestamp"] = timestamp
            headers["X-Nonce"] = nonce
            headers["X-Signature"] = signing.signature(
                self._credentials.secret,
                method=self.call.method,
                target=target,
                timestamp=timestamp,
                nonce=nonce,
                body=self._body,
            )
        try:
            url = httpx.URL(self.settings.base_url + target)
        except httpx.InvalidURL as error:
            raise InvalidInput(f"Cannot make a request of that: {error}") from None
        if upload := self.call.upload:
            # httpx adds no header of its own to a request that is given a stream.
            headers["Host"] = url.netloc.decode()
            headers["Content-Type"] = "application/octet-stream"
            headers["Content-Length"] = str(upload.size)
        self.outcome = Outcome.UNKNOWN
        return httpx.Request(
            self.call.method,
            url,
            headers=headers,
            content=self._body,
            stream=upload,
            extensions={"timeout": self._timeout.as_dict()},
        )

    def sink_for(self, response: httpx.Response) -> IO[bytes] | Download | None:
        """Return what takes the body, or None if it is to be read into memory."""
        sink = self.call.sink if response.is_success else None
        if isinstance(sink, Download):
            sink.begin(response.status_code)
        elif sink:
            sink.seek(0)
            sink.truncate()
        return sink

    def read(self, response: httpx.Response) -> T:
        if self.call.sink and response.is_success:
            result = self.call.read(Reply(None, response.headers))
        else:
            result = responses.read(self.call, response, self.settings.base_url)
        self.outcome = Outcome.DONE
        return result

    def pauses_after(
        self, fault: httpx.RequestError | A2AError, *, is_disconnected: bool
    ) -> Iterable[float]:
        """Return the seconds to sleep before the next attempt, or raise the error to give up.

        Inside a handler, a call waits out whatever will pass. Its wait comes in short pauses, and
        the error is raised between two of them once the handler is cancelled.

        If the client was disconnected during the attempt, the next one fails with `RuntimeError`,
        as every call on such a client does. Outside a handler it is not announced or waited for.
        """
        if self._download and self._download.furthest > self._furthest:
            # A download that gets further each time may break off any number of times.
            self._failures, self._furthest = 0, self._download.furthest
        self._failures += 1
        self._may_have_happened |= _may_have_succeeded(fault)
        self.outcome = Outcome.UNKNOWN if self._may_have_happened else Outcome.NOT_DONE
        error = fault if isinstance(fault, A2AError) else self._unreachable(fault)
        if self._may_have_happened:
            error.idempotency_key = self.idempotency_key
        if not self.call.retried or (self._may_have_happened and not self.call.repeatable):
            raise error
        if (handler := handlers.running.get()) and will_pass(error):
            return _until_cancelled(handler, self._outage.short_pause_after(error), error)
        if (pause := self._policy.pause(error, self._failures)) is None:
            raise error
        if is_disconnected:
            return []
        noticeable = pause >= _NOTICEABLE_SECONDS or isinstance(fault, httpx.TimeoutException)
        level = logging.INFO if noticeable else logging.DEBUG
        log.log(level, "%s Trying again in %.1f s.", error, pause)
        return [pause]

    def _unreachable(self, fault: httpx.RequestError) -> Unreachable:
        reason = "timed out" if isinstance(fault, httpx.TimeoutException) else str(fault)
        if reason.startswith("[Errno"):
            reason = reason.partition("] ")[2]
        lead = "Cannot reach" if isinstance(fault, _NEVER_SENT) else "No answer from"
        error = Unreachable(
            f"{lead} {self.settings.base_url}: {reason.rstrip('.') or 'connection lost'}."
        )
        error.__cause__ = fault
        return error


def _until_cancelled(
    handler: handlers.RunningHandler, seconds: float, error: A2AError
) -> Iterator[float]:
    while not handler.is_cancelled:
        if seconds <= 0:
            return
        yield min(seconds, _CANCEL_CHECK_SECONDS)
        seconds -= _CANCEL_CHECK_SECONDS
    raise error


def _may_have_succeeded(fault: httpx.RequestError | A2AError) -> bool:
    """Whether the platform may have carried out the request in spite of this failure."""
    if isinstance(fault, Refused):
        return was_resent(fault) or (fault.status >= 500 and not isinstance(fault, Frozen))
    if isinstance(fault, A2AError):
        return isinstance(fault, BadResponse)
    return not isinstance(fault, _NEVER_SENT)


def _usable_key(given: str | None) -> str:
    if given is None:
        return str(uuid4())
    key = given.strip()
    if not (0 < len(key) <= 256 and key.isascii() and key.isprintable()):
        raise InvalidInput("An idempotency key is 1 to 256 printable ASCII characters.")
    return key

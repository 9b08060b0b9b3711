"""Which errors pass by themselves, and how long to wait before trying again.

A single call retries a few times, and only for faults that usually pass within seconds
(`RetryPolicy`). A program that runs unattended waits out every error that will pass (`Outage`).
"""

import logging
import random
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from a2a_comms import safe_text
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk import errors
from a2a_comms.sdk.transport import handlers
from a2a_comms.sdk.transport.calls import Call, Plan, Runner

T = TypeVar("T")

log = logging.getLogger("a2a_comms")

_FIRST_PAUSE = 0.25
_MAX_PAUSE_SECONDS = 8.0
_MAX_SHORT_PAUSE_SECONDS = 60.0
_LEAST_PATIENCE_SECONDS = 30.0


def is_transient_status(status: int) -> bool:
    """Whether an HTTP status, from any server, means that the same request may work later."""
    return status == 429 or status >= 500


def will_pass(error: A2AError) -> bool:
    """Whether waiting can cure the error, as with an outage, a limit or the kill switch."""
    if isinstance(error, errors.Refused | errors.BadResponse):
        is_suspended = error.code == "AGENT_SUSPENDED"
        return is_transient_status(error.status) or is_suspended or _was_garbled(error)
    return isinstance(error, errors.Unreachable)


def _will_pass_soon(error: A2AError) -> bool:
    """Whether the error is likely to pass while a caller waits for one call."""
    match error:
        case errors.Frozen():
            return False
        case errors.Unreachable() | errors.Unavailable():
            return True
        case errors.BadResponse():
            return error.status in (429, 502, 503, 504)
        case errors.Refused():
            return error.status in (429, 502, 504) or _was_garbled(error)
    return False


def is_final(error: A2AError) -> bool:
    """Whether the error concerns this one request, so that no wait or new key would change it."""
    if isinstance(error, errors.Refused):
        return not (will_pass(error) or isinstance(error, errors.Unauthorized))
    if isinstance(error, errors.BadResponse):
        return error.status == 413  # the request is too large for a proxy on the way
    return isinstance(error, InvalidInput | errors.BadFile)


def was_resent(error: A2AError) -> bool:
    """Whether a proxy sent the request twice, in which case its first copy may have worked."""
    # Every attempt has a new nonce, so the client itself never causes this error.
    return error.code == "NONCE_REPLAY"


def _was_garbled(error: A2AError) -> bool:
    """Whether the network doubled or stalled the request, which a new attempt may escape."""
    return was_resent(error) or error.code == "BODY_TOO_SLOW"


def back_off(failures: int, asked: float | None = None) -> float:
    """Return the seconds to wait after so many failures in a row, and at least those `asked`."""
    longest = min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 16), _MAX_PAUSE_SECONDS)
    # Jitter is added to Retry-After too, so that clients given the same time do not return at once.
    jitter = random.uniform(0, longest / 2)  # noqa: S311
    return max(asked or 0, longest / 2) + jitter


class RetryPolicy(NamedTuple):
    retries: int
    max_wait: float

    def pause(self, error: A2AError, failures: int) -> float | None:
        """Return the seconds to wait after so many failures in a row, or None to give up."""
        if failures > self.retries or not _will_pass_soon(error):
            return None
        asked = (
            error.retry_after if isinstance(error, errors.Refused | errors.BadResponse) else None
        )
        if asked is not None and asked > self.max_wait:
            return None
        return back_off(failures, asked)


class Outage:
    """A run of failures. It is logged when it starts, changes and ends, not at each attempt."""

    def __init__(self) -> None:
        self._failures = 0
        self._code: str | None = None

    def pause_after(self, error: A2AError) -> float:
        """Return the seconds to wait before the next attempt. Raise an error that will not pass."""
        if not will_pass(error):
            raise error
        if error.code != self._code:
            log.warning("%s Trying until it works.", safe_text.one_line(error.message))
        self._code = error.code
        self._failures += 1
        return back_off(self._failures, getattr(error, "retry_after", None))

    def short_pause_after(self, error: A2AError) -> float:
        """Like `pause_after`, but at most a minute, since an operator may raise an hourly limit."""
        return min(self.pause_after(error), _MAX_SHORT_PAUSE_SECONDS)

    def end(self) -> None:
        if self._failures:
            log.info("It works again.")
        self._failures, self._code = 0, None


def until(call: Call[T], deadline: float) -> Plan[T]:
    """Repeat the call through any outage, until a `deadline` on the monotonic clock."""
    outage = Outage()
    while True:
        try:
            result: T = yield replace(call, retried=False)
        except A2AError as error:
            left = deadline - time.monotonic()
            handler = handlers.running.get()
            if left <= 0 or (handler and handler.is_cancelled):
                raise
            yield min(outage.pause_after(error), left)
        else:
            outage.end()
            return result


def patiently(deadline: float) -> Runner:
    """Return a way to make calls through any outage until the `deadline`, or for half a minute."""
    return partial(until, deadline=max(deadline, time.monotonic() + _LEAST_PATIENCE_SECONDS))

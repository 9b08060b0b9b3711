"""Decides whether a failed attempt is repeated, and after how long."""

import random
from typing import NamedTuple

from a2a_comms.errors import A2AError, BadResponse, Frozen, Refused, Unavailable, Unreachable

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0


class RetryPolicy(NamedTuple):
    retries: int
    max_wait: float

    def pause(self, error: A2AError, failures: int) -> float | None:
        """Seconds to wait after this many failures in a row, or None to give up."""
        if failures > self.retries or not _may_pass(error):
            return None
        asked = error.retry_after if isinstance(error, Refused | BadResponse) else None
        if asked is not None and asked > self.max_wait:
            return None
        return back_off(failures, asked)


def back_off(failures: int, asked: float | None = None) -> float:
    """Seconds to wait after this many failures in a row, and no less than was `asked`."""
    longest = min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 16), _LONGEST_PAUSE)
    # Jitter comes on top of Retry-After too, or all who were told the same return together.
    jitter = random.uniform(0, longest / 2)  # noqa: S311
    return max(asked or 0, longest / 2) + jitter


def was_doubled(error: A2AError) -> bool:
    """Every attempt is signed afresh, so a replay is a proxy's, whose first try may have worked."""
    return error.code == "NONCE_REPLAY"


def _may_pass(error: A2AError) -> bool:
    match error:
        case Frozen():
            return False
        case Unreachable() | Unavailable():
            return True
        case BadResponse():
            return error.status in (429, 502, 503, 504)
        case Refused():
            return error.status in (429, 502, 504) or was_doubled(error)
    return False

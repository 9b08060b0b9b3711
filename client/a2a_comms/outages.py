"""For programs that run unattended: waits out any failure that is not theirs to mend."""

import logging

from a2a_comms import safe_text
from a2a_comms.errors import A2AError, BadResponse, Refused, Unreachable
from a2a_comms.retrying import back_off, was_doubled

log = logging.getLogger("a2a_comms")


class Outage:
    """A run of failures. It is logged when it starts, changes and ends, not at each attempt."""

    def __init__(self) -> None:
        self._failures = 0
        self._code: str | None = None

    def pause_after(self, error: A2AError) -> float:
        """Seconds to wait before the next attempt. Raises an error that waiting cannot cure."""
        if not will_pass(error):
            raise error
        if error.code != self._code:
            log.warning("%s Trying until it works.", safe_text.one_line(error.message))
        self._code = error.code
        self._failures += 1
        return back_off(self._failures, getattr(error, "retry_after", None))

    def end(self) -> None:
        if self._failures:
            log.info("It works again.")
        self._failures, self._code = 0, None


def will_pass(error: A2AError) -> bool:
    if was_doubled(error):
        return True
    if isinstance(error, Refused | BadResponse):
        return error.status == 429 or error.status >= 500 or error.code == "AGENT_SUSPENDED"
    return isinstance(error, Unreachable)

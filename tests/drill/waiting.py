"""Waiting for an instance under faults, without waiting for ever."""

import time

STALL_SECONDS = 120


class Stall(Exception):
    pass


def wait_for(instance, what, outstanding, pause=0.01):
    """Until nothing is outstanding. Any time will do, so long as the number keeps falling."""
    least, since = float("inf"), time.monotonic()
    while (left := outstanding()) > 0:
        if instance.process.poll() is not None:
            raise Stall(f"the launcher ended with exit code {instance.process.returncode}")
        if left < least:
            least, since = left, time.monotonic()
        elif time.monotonic() - since > STALL_SECONDS:
            raise Stall(f"no progress for {STALL_SECONDS} s; {what} to go: {left:.0f}")
        time.sleep(pause)

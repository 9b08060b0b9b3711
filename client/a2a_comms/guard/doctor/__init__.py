"""`a2a guard doctor`: tests each guarantee in a real sandbox, and checks the owner's setup."""

from typing import NamedTuple

HELD, FAILED, UNAVAILABLE = "held", "failed", "unavailable"


class Finding(NamedTuple):
    check: str
    result: str
    detail: str

"""`a2a guard doctor`: tries each guarantee in a real sandbox, and looks the setup over."""

from typing import NamedTuple

HELD, FAILED, UNAVAILABLE = "held", "failed", "unavailable"


class Finding(NamedTuple):
    check: str
    result: str
    detail: str

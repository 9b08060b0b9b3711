"""What a check can find."""

from typing import NamedTuple

OK, WARNING, FAILED, SKIPPED = "ok", "warning", "failed", "skipped"


class Finding(NamedTuple):
    check: str
    result: str
    detail: str
    fix: str | None = None


class Fault(Exception):
    """Raised by a check. One that passes returns a sentence instead."""

    result = FAILED

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


class Concern(Fault):
    """Worth mending, but the platform keeps its promises meanwhile."""

    result = WARNING

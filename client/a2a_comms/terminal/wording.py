"""Times and amounts as people say them."""

from datetime import UTC, datetime

_UNITS = [("day", 86400), ("hour", 3600), ("minute", 60)]


def span(seconds: float) -> str:
    """A length of time in the largest unit of which it has about two or more."""
    unit, size = next((each for each in _UNITS if seconds >= 1.5 * each[1]), ("second", 1))
    return count(round(seconds / size), unit)


def relative(moment: datetime) -> str:
    seconds = (moment - datetime.now(UTC)).total_seconds()
    if abs(seconds) < 3:
        return "just now"
    return f"in {span(seconds)}" if seconds > 0 else f"{span(-seconds)} ago"


def exact(moment: datetime) -> str:
    return f"{relative(moment)} ({moment.astimezone():%Y-%m-%d %H:%M %Z})"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

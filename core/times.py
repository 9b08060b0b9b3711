"""The protocol's two ways to write a time."""

from datetime import UTC, datetime


def stored_time(moment: datetime) -> str:
    """Format a field of a stored object, as in 2027-01-15T08:00:00.123456+00:00."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def computed_time(moment: datetime) -> str:
    """Format any other time, as in 2027-01-15T08:00:00.123Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

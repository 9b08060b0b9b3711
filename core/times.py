"""The protocol's two ways to write a time."""

from datetime import UTC, datetime


def stored_time(moment: datetime) -> str:
    """For a field of a stored object: 2027-01-15T08:00:00.123456+00:00."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def computed_time(moment: datetime) -> str:
    """For any other time: 2027-01-15T08:00:00.123Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

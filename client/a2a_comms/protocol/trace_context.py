"""The W3C `traceparent` header by which a task's lineage passes through a program.

The trace id is the task's id, so the bridge finds the parent with nothing stored for it.
"""

import re
import secrets
from uuid import UUID

HEADER = "traceparent"
# Only a version after 00 may have more fields.
_TRACEPARENT = re.compile(
    r"(?P<version>(?!ff)[0-9a-f]{2})-(?P<trace>[0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
    r"(?P<more>-.*)?"
)


def traceparent(task_id: str) -> str:
    """Return the header's value for one call. It raises `ValueError` unless the id is a UUID."""
    span_id = secrets.randbelow(2**64 - 1) + 1  # An id of all zeros is not valid.
    # The flag says "sampled", since a tracer may drop the spans of a trace that is not.
    return f"00-{UUID(task_id).hex}-{span_id:016x}-01"


def trace_id(header: str) -> UUID | None:
    """Return the trace id in the header's value, or None if that is malformed."""
    match = _TRACEPARENT.fullmatch(header.strip())
    if not match or (match["version"] == "00" and match["more"]):
        return None
    return UUID(match["trace"])

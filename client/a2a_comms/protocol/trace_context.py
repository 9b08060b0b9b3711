"""The W3C `traceparent` header by which a task's lineage passes through a program.

The trace id is the task's id, so the bridge finds the parent with nothing stored for it.
"""

import secrets
from uuid import UUID

HEADER = "traceparent"


def traceparent(task_id: str) -> str:
    """Return the header's value for one call. It raises `ValueError` unless the id is a UUID."""
    span_id = secrets.randbelow(2**64 - 1) + 1  # An id of all zeros is not valid.
    # The flag says "sampled", since a tracer may drop the spans of a trace that is not.
    return f"00-{UUID(task_id).hex}-{span_id:016x}-01"

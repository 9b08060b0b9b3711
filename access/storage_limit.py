"""The limit on what an agent's writes may add to the database, apart from its messages.

It is a bucket of bytes that refills evenly, and is full again a day after it was emptied. One row
of `Usage` holds the time at which it will be full.
"""

from datetime import timedelta

from django.utils import timezone

from access.models import Agent, Usage
from core.actors import Actor, Kind
from core.refusals import RateLimited

BUCKET_BYTES = 5_000_000
BASE_REQUESTS_PER_MINUTE = 60  # An agent with a higher limit has a larger bucket in proportion.
ROW_BYTES = 2_000  # An event takes about this much, as do a write's audit entry and receipt.

_METER, _DAY = "storage", timedelta(days=1)


def charge(actor: Actor, size: int) -> None:
    """Count bytes against the limit, inside `writing_as`. A later refusal rolls that back."""
    if actor.kind is not Kind.AGENT:
        return
    agent = Agent.objects.only("requests_per_minute").get(id=actor.own_id)
    per_minute = agent.limit("requests_per_minute")
    bucket = BUCKET_BYTES * max(per_minute, BASE_REQUESTS_PER_MINUTE) // BASE_REQUESTS_PER_MINUTE
    now, row = timezone.now(), {"agent_id": agent.id, "meter": _METER, "number": 0}
    was_full_at = Usage.objects.filter(**row).values_list("at", flat=True).first() or now
    # If the limits on input were raised, a write may exceed the bucket. It then takes all of it.
    full_at = max(was_full_at, now) + _DAY * min(size / bucket, 1)
    if (wait := (full_at - now - _DAY).total_seconds()) > 0:
        raise RateLimited("bytes a day for writes other than messages", bucket, wait)
    Usage.objects.bulk_create(
        [Usage(**row, at=full_at)],
        update_conflicts=True,
        unique_fields=["agent", "meter", "number"],
        update_fields=["at"],
    )

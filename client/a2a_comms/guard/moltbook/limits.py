"""How much may be published. Neither a restart nor a change of profile resets a count."""

import time

from a2a_comms.guard.answering import execution
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.guard.state import allowances

_DAY = 86400
#: Moltbook's own limits, each as a number and the seconds in which that many may go out.
LIMITS = {"post": [(1, 1800)], "comment": [(1, 20), (50, _DAY)]}
FIRST_DAY_LIMITS = {"post": [(1, 7200)], "comment": [(1, 60), (20, _DAY)]}
# Moltbook's clock for a limit starts when the request arrives, a little after the guard's.
MARGIN_SECONDS = 1
# No profile's name has a colon.
_HOLDER = "moltbook:"


def wait_for(source: Source, kind: str) -> float:
    """Return the seconds until a "post" or a "comment" may go out."""
    broker, name, now = source.broker, source.settings.profile, time.time()
    replies = broker.profile(name).per_hour.replies
    first_day_left = source.service.account().created_at + _DAY - now

    def under(limits: list[tuple[int, int]]) -> int:
        return max(
            allowances.wait_for(broker.database, _HOLDER, kind, most, seconds + MARGIN_SECONDS)
            for most, seconds in limits
        )

    return max(
        under(LIMITS[kind]),
        min(under(FIRST_DAY_LIMITS[kind]), first_day_left),
        float(broker.marks.get(f"moltbook.no_{kind}_before", 0)) - now,
        allowances.wait_for(broker.database, name, "replies", replies) if kind == "comment" else 0,
        source.service.seconds_until_writable(),
    )


def count(source: Source, kind: str, at: float) -> None:
    """Count an attempt once. A comment is also one of the profile's replies."""
    take_back(source, kind, at)
    allowances.add(source.broker.database, _HOLDER, kind, at, kept=2 * _DAY)
    if kind == "comment":
        allowances.add(source.broker.database, source.settings.profile, "replies", at)


def take_back(source: Source, kind: str, at: float) -> None:
    allowances.take_back(source.broker.database, _HOLDER, kind, at)
    allowances.take_back(source.broker.database, source.settings.profile, "replies", at)


def hold(source: Source, kind: str, seconds: float) -> None:
    """Send none of this kind for a while."""
    source.broker.marks.put(f"moltbook.no_{kind}_before", time.time() + seconds)


def spend_run(source: Source) -> None:
    allowances.add(source.broker.database, _HOLDER, "runs", time.time())


def hourly_reason(source: Source) -> str | None:
    """A handler that stays silent sends no reply, so `replies` limits the number of runs too."""
    broker, name = source.broker, source.settings.profile
    limit = broker.profile(name).per_hour.replies
    if allowances.wait_for(broker.database, _HOLDER, "runs", limit):
        return f"The handler has run {limit} times within an hour (per_hour.replies)."
    return execution.reply_limit(broker, name)

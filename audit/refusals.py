"""Records refusals. All are counted, but only some are stored, since entries are kept for good.

Pass in no part of a message or of a refusal's wording, because either may quote content.
"""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import F, Sum
from django.db.models.functions import TruncHour
from django.utils import timezone
from psycopg.types.json import Jsonb

from audit import trail
from audit.actions import Action
from audit.models import DailyCount, Tally
from core import db, locks
from core.actors import SYSTEM, Actor, Kind
from core.refusals import Code
from core.scopes import system_scope

# The two daily limits are multiples of A2A_REFUSALS_STORED_PER_MINUTE.
STORED_A_DAY = 5  # This applies to each subject and code.
STORED_A_DAY_OF_STRANGERS = 50  # All strangers share this, as they can name any agent or address.
STRANGERS_NAMED_AN_HOUR = 20  # The floods of any further strangers share one entry.
MAX_PATH_LENGTH = 200
TALLY_GRACE = timedelta(minutes=5)  # Tallies outlive their hour by this, so the charts get them.

_STRANGERS = f"{Kind.STRANGER} "


def record(
    actor: Actor,
    code: Code,
    *,
    action: Action = Action.REQUEST_REFUSED,
    agent_id: UUID | None = None,
    contract_id: UUID | None = None,
    **details: Any,
) -> None:
    """Count a refusal, and store it if the limits allow. Call this after the rollback."""
    if "path" in details:
        details["path"] = details["path"][:MAX_PATH_LENGTH]
    subject, per_minute = _subject(actor, action, agent_id), settings.A2A_REFUSALS_STORED_PER_MINUTE
    daily = {f"{subject} {code}": per_minute * STORED_A_DAY}
    if subject.startswith(_STRANGERS):
        # Each action has its own limit, so that forged requests cannot crowd out wrong passwords.
        daily[f"strangers {action}"] = per_minute * STORED_A_DAY_OF_STRANGERS
    db.call(
        "audit_refusal",
        actor.as_row(),
        action.value,
        code.value,
        agent_id,
        contract_id,
        Jsonb(details),
        subject,
        per_minute,
        list(daily),
        list(daily.values()),
    )


def wrong_guesses(visitor: Actor, window: timedelta) -> int:
    """Count the wrong passwords and codes from the visitor's address, stored or not."""
    recent = Tally.objects.filter(
        minute__gt=timezone.now() - window - timedelta(minutes=1),
        subject=_subject(visitor, Action.SIGN_IN_REFUSED, None),
        code=Code.FORBIDDEN,
    )
    with system_scope():
        return recent.aggregate(all=Sum("count"))["all"] or 0


def close_tallies() -> None:
    """For each finished hour of a flood, write one entry that counts the refusals not stored."""
    now = timezone.now()
    this_hour = (now - TALLY_GRACE).replace(minute=0, second=0, microsecond=0)
    finished = Tally.objects.filter(minute__lt=this_hour)
    with system_scope():
        # If two workers get here, the second waits for the locks and then finds the rows gone.
        if locks.rows(finished):
            floods = finished.filter(count__gt=F("stored")).annotate(hour=TruncHour("minute"))
            for hour in floods.values_list("hour", flat=True).distinct().order_by("hour"):
                _close_hour(hour)
            finished.delete()
        DailyCount.objects.filter(day__lt=now.date()).delete()


def _subject(actor: Actor, action: Action, agent_id: UUID | None) -> str:
    """Return whose tally a refusal goes to. Forged requests never go to the agent's own."""
    known = agent_id or actor.id
    if action is Action.SIGN_IN_REFUSED or not known:
        return _STRANGERS + actor.network
    return f"{actor.kind} {known}"


def _close_hour(hour: datetime) -> None:
    tallies = Tally.objects.filter(minute__gte=hour, minute__lt=hour + timedelta(hours=1))
    floods = (
        tallies.values("subject", "code", "agent_id")
        .annotate(left_out=Sum(F("count") - F("stored")))
        .filter(left_out__gt=0)
        .order_by("-left_out")
    )
    strangers = rest = 0
    for flood in floods:
        is_stranger = flood["subject"].startswith(_STRANGERS)
        strangers += is_stranger
        if is_stranger and strangers > STRANGERS_NAMED_AN_HOUR:
            rest += int(flood["left_out"])
        else:
            about = {"subject": flood["subject"], "code": flood["code"]}
            _record_count(hour, int(flood["left_out"]), agent_id=flood["agent_id"], **about)
    if rest:
        _record_count(hour, rest, subject="other strangers")


def _record_count(hour: datetime, count: int, **about: Any) -> None:
    trail.record(SYSTEM, Action.REFUSALS_COUNTED, hour=hour.isoformat(), count=count, **about)

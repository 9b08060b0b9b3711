"""Looking through recent tasks for possible loops, and storing what is found."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import inf

from django.conf import settings
from django.db.models import Count, QuerySet
from django.utils import timezone

from access.models import Agent
from contracts.models import OPEN_TASK_STATES, Task
from core import locks
from core.scopes import system_scope
from oversight.loops import detection
from oversight.loops.detection import Finding, Hop, Pair, Ring, Rules
from oversight.models import Loop

MAX_AGE = timedelta(days=1)
MAX_TASKS_PER_PAIR = 500


def scan() -> None:
    """Store the loops among recent tasks, and forget those that were last seen a day ago."""
    now = timezone.now()
    start = now - timedelta(seconds=settings.A2A_LOOP_WINDOW_SECONDS)
    posted = Task.objects.filter(created_at__gte=start, first_turn__gt=0)
    with system_scope():
        Loop.objects.filter(last_seen_at__lt=now - MAX_AGE).delete()
        # The index of tasks by their age starts with the agent.
        recent = posted.filter(agent__in=Agent.objects.values("id"))
        per_pair = recent.values_list("caller_id", "agent_id").annotate(number=Count("*"))
        often = per_pair.filter(number__gte=settings.A2A_LOOP_ROUNDS)
        rings = detection.rings({(caller, agent): number for caller, agent, number in often})
        hops = _hops({pair for ring in rings for pair in detection.pairs_of(ring)}, posted)
        known = {tuple(each.agent_ids): each for each in Loop.objects.all()}
    for ring in rings:
        loop, on_ring = known.get(ring), [h for p in detection.pairs_of(ring) for h in hops[p]]
        # What was opened while a person had it cancelled is not held against the ring again.
        first = loop.cancelling_until.timestamp() if loop and loop.cancelling_until else -inf
        # Two agents' latest tasks get a moment to end, which may show that they are unrelated.
        last = now.timestamp() - settings.A2A_LOOP_GAP_SECONDS if len(ring) == 2 else inf
        considered = [hop for hop in on_ring if first < hop.opened <= last]
        if found := detection.find(ring, considered, _rules()):
            if not loop or loop.last_seen_at < _time(found.hops[-1].opened):
                _store(ring, found)
        elif loop and loop.began_at >= start and len(on_ring) < MAX_TASKS_PER_PAIR:
            _withdraw(loop)


def tasks_of(loop: Loop) -> list[Hop]:
    """Return the tasks that belong to a loop by now: those of all teams, and held ones too."""
    ring = tuple(loop.agent_ids)
    with system_scope():
        hops = _hops(detection.pairs_of(ring), Task.objects.filter(created_at__gte=loop.began_at))
    found = detection.find(ring, [hop for each in hops.values() for hop in each], _rules())
    return found.hops if found else []


def _store(ring: Ring, found: Finding) -> None:
    began_at, last_seen_at = (_time(found.hops[place].opened) for place in (0, -1))
    seen = {"last_seen_at": last_seen_at, "rounds": found.rounds}
    with system_scope():
        new = Loop(agent_ids=list(ring), began_at=began_at, **seen)
        Loop.objects.bulk_create([new], ignore_conflicts=True)
        same = Loop.objects.filter(agent_ids=list(ring))
        loop = locks.row(same)
        if loop and loop.cancelling_until is None:
            same.update(**seen)
        elif loop and loop.cancelling_until and loop.cancelling_until < began_at:
            # It went on after it was cancelled, so all who have not dismissed it hear of it again.
            same.update(
                began_at=began_at, settled_ids=loop.dismissed_ids, cancelling_until=None, **seen
            )


def _withdraw(loop: Loop) -> None:
    """Forget a loop whose tasks have since ended in an order which shows that it was none."""
    with system_scope():
        Loop.objects.filter(id=loop.id, settled_ids=[]).delete()


def _hops(pairs: Iterable[Pair], among: QuerySet[Task]) -> dict[Pair, list[Hop]]:
    found = defaultdict(list)
    for pair in pairs:
        tasks = among.filter(caller_id=pair[0], agent_id=pair[1])
        times = "created_at", "claimed_at", "updated_at"
        rows = tasks.order_by("-created_at").values_list("id", "job", "parent_id", "state", *times)
        for task_id, job_id, parent_id, state, opened, claimed, updated in rows[
            :MAX_TASKS_PER_PAIR
        ]:
            ended = None if state in OPEN_TASK_STATES else updated
            seconds = (each.timestamp() if each else inf for each in (opened, claimed, ended))
            found[pair].append(Hop(task_id, pair, job_id, parent_id, state, *seconds))
    return found


def _rules() -> Rules:
    return Rules(settings.A2A_LOOP_ROUNDS, settings.A2A_LOOP_GAP_SECONDS)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

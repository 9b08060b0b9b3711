"""What needs a person now. The overview lists these, and alerts tell of each new one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, F, FloatField, Func, IntegerField, OuterRef, Q, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from redis import RedisError

from access import agents
from access.models import Agent
from access.rate_limits import Meter
from audit.seals import verification
from contracts import approvals, capacity
from contracts.models import IN_FORCE, Approval, Contract, Status
from core import redis
from core.actors import Actor
from core.refusals import Code, SetupError
from core.scopes import acting_as
from oversight import activity, disk
from oversight.activity import RefusalTotal
from oversight.jobs import listings
from oversight.loops import decisions
from webhooks.models import Webhook

MAX_PER_KIND = 50
DEADLINE_WARNING = timedelta(hours=1)
RECENTLY_LIMITED = timedelta(minutes=5)
REPEATED_FAILURES = 5  # in an hour
SIGNATURE_CODES = {
    Code.INVALID_SIGNATURE,
    Code.KEY_DEACTIVATED,
    Code.KEY_EXPIRED,
    Code.MISSING_HEADERS,
    Code.MISSING_NONCE,
    Code.NONCE_REPLAY,
    Code.TIMESTAMP_EXPIRED,
}


class Kind(StrEnum):
    OUTAGE = "outage"
    TRAIL = "trail"
    DISK = "disk"
    APPROVAL = "approval"
    LOOP = "loop"
    BUDGET = "budget"
    SIGNATURES = "signatures"
    WEBHOOK = "webhook"
    LIMIT = "limit"
    DEADLINE = "deadline"
    SWITCH = "switch"  # used only in alerts, since pages show the kill switch in a banner


@dataclass(frozen=True, slots=True)
class Concern:
    kind: Kind
    about: object  # identifies the concern among those of its kind
    text: str  # may hold an agent's words
    path: str  # the page on which a person deals with it
    at: datetime | None = None
    at_label: str = ""  # the word shown before `at`, such as "Asked"
    agent_id: UUID | None = None  # the agent that is in trouble
    party_ids: Sequence[UUID] = ()  # other agents whose operators may see the concern


def current(actor: Actor) -> list[Concern]:
    """Return the actor's concerns, the most pressing first."""
    return [*_outage(), *stored(actor)]


def stored(actor: Actor) -> list[Concern]:
    """Return the concerns that are found without asking Redis."""
    with acting_as(actor):
        refusals, watched = activity.refusals_of_the_last_hour(), _agents_with_waits(actor)
        return [
            *(_instance() if actor.is_admin else ()),
            *_approvals(),
            *_loops(actor),
            *_budgets(actor),
            *_signature_failures(watched, refusals),
            *_webhooks(actor),
            *_limits(watched, refusals),
            *_deadlines(),
        ]


def _agents_with_waits(actor: Actor) -> dict[UUID, Agent]:
    """Return the actor's agents, with the seconds to wait at each hourly limit that is full."""

    def wait(meter: Meter) -> Func:
        default = Value(getattr(settings, f"A2A_{meter.upper()}"))
        allowed = Coalesce(meter.value, default, output_field=IntegerField())
        arguments = F("id"), Value(meter.value), allowed
        return Func(*arguments, function="a2a.hourly_wait", output_field=FloatField())

    living = agents.controlled_by(actor).exclude(status=Agent.Status.RETIRED).order_by("name")
    waits = {f"{meter}_wait": wait(meter) for meter in Meter}
    return {agent.id: agent for agent in living.annotate(**waits)}


def _outage() -> Iterator[Concern]:
    try:
        redis.check()
    except (RedisError, SetupError):
        text = "Redis is not answering. Agents' requests are refused."
        yield Concern(Kind.OUTAGE, "redis", text, "/")


def _instance() -> Iterator[Concern]:
    if (last := verification.last_verification()) and not last.is_whole:
        text = f"The audit trail failed its verification: {last.fault}"
        yield Concern(Kind.TRAIL, last.fault, text, "/audit", last.at, "Found")
    if (free := disk.free_megabytes_if_low()) is not None:
        yield Concern(Kind.DISK, "low", disk.describe(free), "/")


def _approvals() -> Iterator[Concern]:
    for each in approvals.pending().order_by("-created_at")[:MAX_PER_KIND]:
        asks = "has a question" if each.kind == Approval.Kind.QUESTION else "asks for approval"
        text = f"{each.agent.name} {asks}: {each.action}"
        path, asker = f"/approvals/{each.id}", [each.agent_id]
        yield Concern(Kind.APPROVAL, each.id, text, path, each.created_at, "Asked", party_ids=asker)


def _loops(actor: Actor) -> Iterator[Concern]:
    for each in decisions.unsettled(actor, MAX_PER_KIND):
        loop = each.loop
        text = f"A possible loop: tasks went {loop.rounds:,} times round {each.ring_text}"
        about, path, ids = f"{loop.id} {loop.began_at}", f"/loops/{loop.id}", [*each.own_ids]
        yield Concern(Kind.LOOP, about, text, path, loop.last_seen_at, "Last seen", party_ids=ids)


def _budgets(actor: Actor) -> Iterator[Concern]:
    for job in listings.newly_spent(actor).select_related("caller")[:MAX_PER_KIND]:
        text = f"A job of {job.caller.name} has spent its budget of {listings.spent_limit(job)}"
        about, path, ids = f"{job.id} {job.spent}", f"/jobs/{job.id}", [job.caller_id]
        yield Concern(Kind.BUDGET, about, text, path, job.spent_at, "Spent", party_ids=ids)


def _signature_failures(
    watched: dict[UUID, Agent], refusals: list[RefusalTotal]
) -> Iterator[Concern]:
    numbers: Counter[UUID] = Counter()
    last: dict[UUID, datetime] = {}
    for each in sorted(refusals, key=lambda each: each.last_at):
        if each.code in SIGNATURE_CODES and each.agent_id in watched:
            numbers[each.agent_id] += each.number
            last[each.agent_id] = each.last_at
    for agent_id, number in numbers.most_common(MAX_PER_KIND):
        if number >= REPEATED_FAILURES:
            name = watched[agent_id].name
            text = f"{number:,} requests naming a key of {name} failed the signature check"
            path = f"/audit?agent={name}&action=request.refused"
            yield Concern(Kind.SIGNATURES, agent_id, text, path, last[agent_id], "Latest", agent_id)


def _webhooks(actor: Actor) -> Iterator[Concern]:
    failing = Webhook.objects.filter(
        Q(failing_since__isnull=False) | Q(is_active=False),
        Q(agent__isnull=False) | Q(operator_id=actor.own_id),
    ).exclude(agent__status=Agent.Status.RETIRED)
    for each in failing.select_related("agent").order_by("-failing_since")[:MAX_PER_KIND]:
        state = "is failing" if each.is_active else "was switched off"
        if each.agent:
            what, path = f"A webhook of {each.agent.name}", f"/agents/{each.agent.name}#webhooks"
        else:
            what, path = "One of your addresses for alerts", "/alerts"
        about, since = f"{each.id} {each.is_active}", each.failing_since
        text = f"{what} {state}"
        yield Concern(Kind.WEBHOOK, about, text, path, since, "First failed", each.agent_id)


def _limits(watched: dict[UUID, Agent], refusals: list[RefusalTotal]) -> Iterator[Concern]:
    now = timezone.now()
    limited = {
        each.agent_id
        for each in refusals
        if each.code == Code.RATE_LIMITED and each.last_at > now - RECENTLY_LIMITED
    }
    in_use = capacity.in_use_by_agent()
    for agent in watched.values():
        reached = [
            f"{agent.limit(meter):,} {meter.replace('_per_', ' an ')}"
            for meter in Meter
            if getattr(agent, f"{meter}_wait") is not None
        ]
        if 0 < agent.limit("max_contracts") <= in_use.get(agent.id, 0):
            reached.append(f"{agent.limit('max_contracts'):,} open contracts")
        if agent.status == Agent.Status.ACTIVE and (reached or agent.id in limited):
            state = f"is at its limit of {' and '.join(reached)}"
            text = f"{agent.name} {state if reached else 'is being refused for going too fast'}"
            path = f"/agents/{agent.name}#limits"
            yield Concern(Kind.LIMIT, agent.id, text, path, agent_id=agent.id)


def _deadlines() -> Iterator[Concern]:
    soon = Contract.objects.filter(IN_FORCE, expires_at__lt=timezone.now() + DEADLINE_WARNING)
    # A delegated task's contract is meant to be brief, and one with a successor is no loss.
    successor = Contract.objects.filter(continues_id=OuterRef("id"), status=Status.ACTIVE)
    soon = soon.filter(~Exists(successor), ends_with_task_id=None)
    soon = soon.only("title", "expires_at", "party_ids").order_by("expires_at")
    for each in soon[:MAX_PER_KIND]:
        text, path = f"A contract is about to expire: {each.title}", f"/contracts/{each.id}"
        yield Concern(
            Kind.DEADLINE, each.id, text, path, each.expires_at, "Ends", party_ids=each.party_ids
        )

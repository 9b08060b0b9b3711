"""Agents as their operators see them: last use, limits, keys and webhooks."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from access import agents, rate_limits
from access.credentials import last_use
from access.models import Agent, JoinLink, Key, with_faults
from access.rate_limits import Meter
from contracts import capacity
from core.actors import Actor
from core.scopes import acting_as
from webhooks import alert_addresses
from webhooks.models import Attempt, Webhook

WebhookSummary = tuple[Webhook, Attempt | None]  # a webhook and its last attempt

_STATUS_ORDER: list[str] = [Agent.Status.SUSPENDED, Agent.Status.ACTIVE, Agent.Status.RETIRED]


@dataclass(frozen=True, slots=True)
class AgentSummary:
    agent: Agent
    last_seen: datetime | None
    open_contracts: int
    is_flagged: bool


@dataclass(frozen=True, slots=True)
class LimitUsage:
    name: str
    used: int | None  # None while Redis is down
    limit: int  # 0 means no limit

    @property
    def is_full(self) -> bool:
        return 0 < self.limit <= (self.used or 0)


@dataclass(frozen=True, slots=True)
class AgentDetails:
    agent: Agent
    keys: list[Key]
    usages: list[LimitUsage]
    webhooks: list[WebhookSummary]
    join_link: JoinLink | None

    @property
    def last_seen(self) -> datetime | None:
        return _last_seen(self.keys)

    @property
    def can_rotate(self) -> bool:
        return any(key.status == Key.Status.ACTIVE for key in self.keys)


def listing(actor: Actor, flagged: set[UUID]) -> list[AgentSummary]:
    """List the agents: those whose ids are in `flagged` first, and retired ones last."""
    keys = Prefetch("keys", Key.objects.defer("encrypted_secret"))
    with acting_as(actor):
        found = list(agents.controlled_by(actor).select_related("team").prefetch_related(keys))
        counts = capacity.in_use_by_agent()
    last_use.add_recent(key for agent in found for key in agent.keys.all())
    found.sort(key=lambda a: (a.id not in flagged, _STATUS_ORDER.index(a.status), a.name))
    return [
        AgentSummary(each, _last_seen(each.keys.all()), counts.get(each.id, 0), each.id in flagged)
        for each in found
    ]


def details(actor: Actor, reference: str) -> AgentDetails:
    with acting_as(actor):
        agent = agents.managed(actor, reference)
        agent.team  # noqa: B018 - the template needs it, and runs outside the scope
        keys = list(with_faults(agent.keys).order_by("-created_at"))
        used = {
            "requests_per_minute": rate_limits.used_this_minute(agent.id),
            **{meter.value: rate_limits.used_this_hour(agent.id, meter) for meter in Meter},
            "max_contracts": capacity.use_of(agent).busy,
        }
        webhooks = _with_last_attempts(agent.webhooks.all())
        link = JoinLink.objects.filter(agent=agent, expires_at__gt=timezone.now()).first()
    last_use.add_recent(keys)
    keys.sort(key=lambda key: not key.works)
    usages = [LimitUsage(name, number, agent.limit(name)) for name, number in used.items()]
    return AgentDetails(agent, keys, usages, webhooks, link)


def alert_webhooks(actor: Actor) -> list[WebhookSummary]:
    with acting_as(actor):
        return _with_last_attempts(alert_addresses.of_operator(actor))


def _with_last_attempts(webhooks: QuerySet[Webhook]) -> list[WebhookSummary]:
    found = list(webhooks.order_by("created_at"))
    last_ids = {each.id: each.recent_attempts[-1] for each in found if each.recent_attempts}
    attempts = Attempt.objects.in_bulk(last_ids.values())
    return [(each, attempts.get(last_ids.get(each.id))) for each in found]


def _last_seen(keys: Iterable[Key]) -> datetime | None:
    return max((key.last_used_at for key in keys if key.last_used_at), default=None)

"""Agents as their operators see them: last use, limits, keys and webhooks."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When

from access import agents, rate_limits
from access.credentials import join_links, last_use
from access.models import Agent, JoinLink, Key, with_faults
from access.rate_limits import Meter
from contracts import capacity
from contracts.models import Contract
from core import folding
from core.actors import Actor
from core.paging import Page, Paging
from core.scopes import acting_as
from webhooks import alert_addresses
from webhooks.models import Attempt, Delivery, Webhook

WebhookSummary = tuple[Webhook, Attempt | None]  # a webhook and its last attempt

_BY_STATUS = (
    When(status=Agent.Status.SUSPENDED, then=1),
    When(status=Agent.Status.ACTIVE, then=2),
    When(status=Agent.Status.RETIRED, then=3),
)
_SEARCHED = ("name", "display_name", "owner", "team__name")
_NOT_ASCII = r"[^ -~]"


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
    idle: int = 0  # These are not in `used`, because they give up their room when it is needed.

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
    last_seen: datetime | None

    @property
    def can_rotate(self) -> bool:
        return any(key.status == Key.Status.ACTIVE for key in self.keys)


def listing(
    actor: Actor, flagged: Collection[UUID], paging: Paging, text: str = "", status: str = ""
) -> Page[AgentSummary]:
    """List a page of agents: those whose ids are in `flagged` first, and retired ones last.

    Each word of `text` must be in the agent's name, shown name, owner or team.
    """
    rows = agents.controlled_by(actor)
    if status:
        rows = rows.filter(status=status)
    with acting_as(actor):
        if words := set(text.split()):
            rows = _mentioning(rows, words)
        ordered = rows.order_by(Case(When(id__in=flagged, then=0), *_BY_STATUS), "name")
        total = rows.count()
        paging = paging.within(total)
        ids = list(ordered.values_list("id", flat=True)[paging.span])
        found = Agent.objects.select_related("team").in_bulk(ids)
        seen, counts = last_use.of_agents(ids), capacity.open_by_agent(ids)
    summaries = [AgentSummary(found[i], seen.get(i), counts[i], i in flagged) for i in ids]
    return paging.page_of(summaries, total)


def details(actor: Actor, reference: str) -> AgentDetails:
    with acting_as(actor):
        agent = agents.managed(actor, reference)
        agent.team  # noqa: B018 - the template needs it, and runs outside the scope
        keys = list(with_faults(agent.keys).order_by("-created_at"))
        used = {
            "requests_per_minute": rate_limits.used_this_minute(agent.id),
            **{meter.value: rate_limits.used_this_hour(agent.id, meter) for meter in Meter},
        }
        contracts = capacity.use_of(agent)
        webhooks = _with_last_attempts(agent.webhooks.all())
        link = join_links.waiting(actor, agent)
        last_seen = last_use.of_agents([agent.id]).get(agent.id)
    last_use.add_recent(keys)
    keys.sort(key=lambda key: not key.works)
    usages = [LimitUsage(name, number, agent.limit(name)) for name, number in used.items()]
    room = agent.limit("max_contracts")
    usages.append(LimitUsage("max_contracts", contracts.busy, room, contracts.idle))
    return AgentDetails(agent, keys, usages, webhooks, link, last_seen)


def with_contract_titles(
    actor: Actor, deliveries: list[Delivery]
) -> list[tuple[Delivery, str | None]]:
    about = Contract.objects.filter(id__in={each.contract_id for each in deliveries})
    with acting_as(actor):
        titles: dict[UUID | None, str] = dict(about.values_list("id", "title"))
    return [(each, titles.get(each.contract_id)) for each in deliveries]


def alert_webhooks(actor: Actor) -> list[WebhookSummary]:
    with acting_as(actor):
        return _with_last_attempts(alert_addresses.of_operator(actor))


def _with_last_attempts(webhooks: QuerySet[Webhook]) -> list[WebhookSummary]:
    found = list(webhooks.order_by("created_at"))
    last_ids = {each.id: each.recent_attempts[-1] for each in found if each.recent_attempts}
    attempts = Attempt.objects.in_bulk(last_ids.values())
    return [(each, attempts.get(last_ids.get(each.id))) for each in found]


def _mentioning(rows: QuerySet[Agent], words: set[str]) -> QuerySet[Agent]:
    """Match each word, in any case or accent. The database can do that only for ASCII."""
    wanted = {word if word.isascii() else folding.phrase(word) or word for word in words}
    anywhere = (
        Q(*((f"{field}__icontains", word) for field in _SEARCHED), _connector=Q.OR)
        for word in wanted
    )
    others = rows.filter(Q(display_name__regex=_NOT_ASCII) | Q(owner__regex=_NOT_ASCII))
    texts = {
        id_: folding.phrase(" ".join(rest)) for id_, *rest in others.values_list("id", *_SEARCHED)
    }
    folded = [folding.phrase(word) or word for word in wanted]
    ids = [id_ for id_, text in texts.items() if all(word in text for word in folded)]
    return rows.filter(Q(*anywhere) | Q(id__in=ids))

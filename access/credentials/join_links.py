"""Join links, which hand an agent to somebody else without passing a secret through a chat."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from access import agents
from access.models import Agent, JoinLink
from access.one_time_links import Link
from access.write_gate import current_freeze, gate_refusal, writing_as
from audit import trail
from audit.actions import Action
from core import encryption, locks
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import system_scope
from core.serializers import Input, Text


class TokenInput(Input):
    token = Text(max_length=200, help_text="From the link's query.")


_TOKEN = TokenInput()


def issue_link(actor: Actor, reference: str) -> Link:
    """Make a join link for an agent, which replaces any earlier one."""
    link = Link.new("/join", timedelta(hours=settings.A2A_LINK_HOURS))
    with writing_as(actor):
        agent = agents.lock_unretired(actor, agents.managed(actor, reference))
        columns = {"token_hash": link.hash, "issued_by_id": actor.id, "expires_at": link.expires_at}
        JoinLink.objects.update_or_create(agent=agent, defaults=columns)
        trail.record(actor, Action.JOIN_LINK_ISSUED, agent_id=agent.id)
    return link


def withdraw_link(actor: Actor, reference: str) -> None:
    with writing_as(actor):
        agent = agents.managed(actor, reference)
        locks.agents(agent.id)
        if not JoinLink.objects.filter(agent=agent).delete()[0]:
            raise Refusal(Code.NOT_FOUND, "That link was already used or withdrawn.")
        trail.record(actor, Action.JOIN_LINK_WITHDRAWN, agent_id=agent.id)


def link_for(token: str) -> JoinLink | None:
    """Find a working link without spending it, so that a chat's preview of it does no harm."""
    with system_scope():
        return _working(token).select_related("agent").first()


def spend(visitor: Actor, fields: Mapping[str, Any]) -> tuple[Actor, Agent]:
    """Use up a link. Return an actor that may hand the agent over, and the agent, now locked.

    Call this in the system scope, in the transaction that makes the new key.
    """
    token = _TOKEN.read(fields)["token"].strip()
    locks.platform()
    link = link_for(token)
    if link:
        locks.agents(link.agent_id)
    # The link is looked up again under the lock, so of two who race only one deletes the row.
    if link is None or not _working(token).delete()[0]:
        message = "This link was used, withdrawn or has expired. Ask for a new one."
        raise Refusal(Code.NOT_FOUND, message)
    if current_freeze():
        raise gate_refusal(Code.SYSTEM_FROZEN)
    return replace(visitor, kind=Kind.SYSTEM, name="join link", is_admin=True), link.agent


def _working(token: str) -> QuerySet[JoinLink]:
    """Select the link, unless it has expired or its issuer no longer controls the agent."""
    may_still_issue = Q(issued_by=None) | (
        Q(issued_by__is_active=True)
        & (Q(issued_by__is_admin=True) | Q(issued_by__teams__agents=F("agent")))
    )
    return JoinLink.objects.filter(
        may_still_issue, token_hash=encryption.token_hash(token), expires_at__gt=timezone.now()
    ).exclude(agent__status=Agent.Status.RETIRED)

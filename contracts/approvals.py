"""Approvals: an agent asks, a person decides, and the agent finds the answer in its feed."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from access import rate_limits
from access.models import Agent
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts.models import Approval
from core import exact_json, locks
from core.actors import SYSTEM, Actor, Kind
from core.paging import Page, Paging, starting_with
from core.refusals import Code, Refusal, or_not_found
from core.scopes import acting_as
from core.serializers import OPTIONAL, Input, Object, Positive, Text
from webhooks import feed
from webhooks.feed import EventName

Status = Approval.Status

MAX_HOURS = 8_760
BATCH = 200
_NOT_FOUND = "There is no such request for approval, or it is not yours."


class RequestInput(Input):
    action = Text(max_length=settings.A2A_MAX_TITLE_LENGTH, help_text="What the agent wants to do.")
    details = Object(help_text="All that a person needs to judge.", **OPTIONAL)
    expires_in_hours = Positive(
        MAX_HOURS, help_text=f"{settings.A2A_APPROVAL_HOURS} if not given.", **OPTIONAL
    )


class CommentInput(Input):
    comment = Text(max_length=settings.A2A_MAX_TEXT_LENGTH, allow_blank=True)


_REQUEST, _COMMENT = RequestInput(), CommentInput()


def request(actor: Actor, fields: Mapping[str, Any]) -> Approval:
    with writing_as(actor):
        rate_limits.use_hourly_unit(
            actor.own_id, "approvals_per_hour", settings.A2A_APPROVALS_PER_HOUR
        )
        values, now = _REQUEST.read(fields), timezone.now()
        hours = values.get("expires_in_hours") or settings.A2A_APPROVAL_HOURS
        approval = Approval.objects.create(
            agent_id=actor.own_id,
            action=values["action"],
            details=exact_json.dumps(values.get("details") or {}).decode(),
            created_at=now,
            expires_at=now + timedelta(hours=hours),
        )
        trail.record(actor, Action.APPROVAL_REQUESTED, approval_id=str(approval.id))
        return _one(actor, approval.id)


def get(actor: Actor, approval_id: UUID) -> Approval:
    expire_overdue(actor)
    with acting_as(actor):
        return _one(actor, approval_id)


def listing(
    actor: Actor, paging: Paging, *, status: str = "", id_prefix: str = ""
) -> Page[Approval]:
    """Return a page of the requests that the actor can see, newest first."""
    rows = starting_with(_visible(actor), "id", id_prefix).order_by("-created_at")
    if status:
        rows = rows.filter(status=status)
    expire_overdue(actor)
    with acting_as(actor):
        return paging.page_of(list(rows[paging.span]), rows.count())


def pending() -> QuerySet[Approval]:
    """Select the requests that can still be decided, without details. Read it inside a scope."""
    rows = Approval.objects.filter(status=Status.PENDING, expires_at__gt=timezone.now())
    return rows.select_related("agent").defer("details")


def decide(actor: Actor, approval_id: UUID, *, approved: bool, comment: str = "") -> Approval:
    """Approve or deny a request. Of decisions that race, the first to lock the row stands."""
    if actor.kind is not Kind.OPERATOR:
        raise Refusal(Code.FORBIDDEN, "Only a person signed in to the dashboard can decide.")
    with writing_as(actor):
        approval = or_not_found(locks.row(_visible(actor).filter(id=approval_id)), _NOT_FOUND)
        if approval.reviewed_by:
            message = f"{approval.reviewed_by} has already {approval.status} this request."
            raise Refusal(Code.ALREADY_RESPONDED, message)
        now = timezone.now()
        if approval.status == Status.EXPIRED or approval.expires_at <= now:
            raise Refusal(Code.INVALID_STATE, "This request has expired. The agent can ask again.")
        approval.comment = _COMMENT.read({"comment": comment.strip()})["comment"] or None
        approval.reviewed_by, approval.reviewed_at = actor.name, now
        status = Status.APPROVED if approved else Status.DENIED
        _settle(actor, approval, status, reviewed_by=actor.name, comment=approval.comment)
    return approval


def expire_overdue(actor: Actor) -> None:
    """Expire the overdue requests that the actor can see. Each read and the sweep call this."""
    overdue = _visible(actor).filter(status=Status.PENDING, expires_at__lte=timezone.now())
    platform = replace(SYSTEM, request_id=actor.request_id)
    while True:
        with acting_as(actor):
            batch = locks.rows(overdue, limit=BATCH)
            if batch:
                locks.feeds([approval.agent_id for approval in batch])
            for approval in sorted(batch, key=lambda each: each.expires_at):
                _settle(platform, approval, Status.EXPIRED)
        if len(batch) < BATCH:
            return


def expire_for(agent: Agent) -> None:
    """Make the agent's requests overdue in the caller's transaction. The sweep expires them."""
    ids = [each.id for each in locks.rows(pending().filter(agent=agent))]
    Approval.objects.filter(id__in=ids).update(expires_at=timezone.now())


def _settle(actor: Actor, approval: Approval, status: Status, **event_data: str | None) -> None:
    approval.status = status
    approval.save(update_fields=["status", "reviewed_by", "reviewed_at", "comment"])
    name, agent, approval_id = f"approval.{status}", approval.agent, str(approval.id)
    trail.record(actor, Action(name), agent_id=agent.id, approval_id=approval_id)
    facts = {
        "approval_id": approval_id,
        "action": approval.action,
        "actor": agent.name,
        **event_data,
    }
    feed.publish(actor, EventName(name), to=[agent.id], contract_id=None, **facts)


def _visible(actor: Actor) -> QuerySet[Approval]:
    rows = Approval.objects.select_related("agent")
    return rows.filter(agent_id=actor.own_id) if actor.kind is Kind.AGENT else rows


def _one(actor: Actor, approval_id: UUID) -> Approval:
    return or_not_found(_visible(actor).filter(id=approval_id).first(), _NOT_FOUND)

"""Stopping a job, and cancelling tasks as a person."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.db.models.functions import Now

from access import agents
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from contracts.jobs import trees
from contracts.models import Cancellation, Job
from contracts.tasks.changes import CancelInput
from core import db, locks
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from webhooks import feed

_STOP = CancelInput()


def stop(actor: Actor, job_id: UUID, fields: Mapping[str, Any]) -> None:
    """Stop a job, unless it is stopped already. Once this commits, nothing of the job does.

    It locks and marks only the job. Its tasks are ended afterwards, by cancellations.py.
    """
    with writing_as(actor):
        if not may_stop(actor, trees.job(actor, job_id)):
            message = "Only the first caller of a job, its operators and admins can stop it."
            raise Refusal(Code.FORBIDDEN, message)
        reason = _STOP.read(fields).get("reason")
        rows = Job.objects.filter(id=job_id)
        [job] = locks.rows(rows)
        if job.stopped_at:
            return
        rows.update(stopped_at=Now(), stopped_by=actor.name, stop_reason=reason)
        Cancellation.objects.create(id=job_id, job=job, reason=trees.STOPPED)
        details: dict[str, Any] = {"job_id": str(job_id)} | ({"reason": reason} if reason else {})
        trail.record(actor, Action.JOB_STOPPED, agent_id=job.caller_id, **details)
        feed.wake_tasks([job.first_task_id])


def may_stop(actor: Actor, job: Job) -> bool:
    """Call this inside a scope."""
    if actor.kind is Kind.AGENT:
        return actor.id == job.caller_id
    return agents.controlled_by(actor).filter(id=job.caller_id).exists()


def cancel_tasks(actor: Actor, task_ids: Collection[UUID], reason: str) -> None:
    """Cancel those of the tasks that are open, and of which the person's agents are a side."""
    if actor.kind is Kind.AGENT:
        raise Refusal(Code.FORBIDDEN, "An agent can cancel only its own tasks, one by one.")
    with writing_as(actor):
        feed.wake(db.call("cancel_tasks", actor.as_row(), list(task_ids), reason, None))

"""The API's answers about jobs. They are built by hand, since a job may have many tasks."""

from collections.abc import Container
from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import serializers as s

from a2a.api.outputs import AgentRef, Output, Progress, StoredTime, Usage, amounts, progress
from contracts import models
from contracts.jobs import trees
from contracts.models import BudgetPart, TaskState
from core.times import stored_time


class Budget(Output):
    max_tasks = s.IntegerField()
    max_depth = s.IntegerField()
    max_tokens = s.IntegerField(required=False)
    max_cost = s.CharField(required=False)


class Totals(Output):
    tasks = s.IntegerField()
    open_tasks = s.IntegerField()
    depth = s.IntegerField(help_text="The deepest level among them, or 0.")
    usage = Usage()


class JobTask(Output):
    id = s.UUIDField()
    parent_id = s.UUIDField(allow_null=True, help_text="Only if the parent is listed.")
    ancestor_id = s.UUIDField(allow_null=True, help_text="The nearest listed task above it.")
    contract_id = s.UUIDField()
    depth = s.IntegerField()
    state = s.ChoiceField(TaskState.values)
    caller = AgentRef()
    agent = AgentRef()
    progress = Progress(allow_null=True)
    waiting_for = s.ChoiceField(["owner", "caller"], allow_null=True)
    end_reason = s.CharField(allow_null=True)
    usage = Usage()
    created_at = StoredTime()
    ended_at = StoredTime(allow_null=True)
    hidden = Totals(help_text="The tasks that are not listed, and whose nearest ancestor it is.")


class JobSummary(Output):
    id = s.UUIDField()
    budget = Budget()
    currency = s.CharField()
    spent = s.ChoiceField(BudgetPart.values, allow_null=True, help_text="The part that ran out.")
    is_first_caller = s.BooleanField(help_text="Whether you started it, and so can stop it.")
    stopped_at = StoredTime(allow_null=True)
    stopped_by = s.CharField(allow_null=True, help_text="Only for the first caller.")
    stop_reason = s.CharField(allow_null=True, help_text="Only for the first caller.")
    created_at = StoredTime()
    expires_at = StoredTime()


class Job(JobSummary):
    state = s.ChoiceField(["running", "finished", "stopped"])
    totals = Totals(help_text="The job's for its first caller, and else those of your branches.")
    tasks = JobTask(many=True, help_text="Those of which you are a side, in the tree's order.")


def summary(stored: models.Job, *, is_first_caller: bool) -> dict[str, Any]:
    return {
        "id": stored.id,
        "budget": amounts(**{part: getattr(stored, part) for part in BudgetPart.values}),
        "currency": settings.A2A_CURRENCY,
        "spent": stored.spent,
        "is_first_caller": is_first_caller,
        "stopped_at": stored.stopped_at and stored_time(stored.stopped_at),
        "stopped_by": stored.stopped_by if is_first_caller else None,
        "stop_reason": stored.stop_reason if is_first_caller else None,
        "created_at": stored_time(stored.created_at),
        "expires_at": stored_time(stored.expires_at),
    }


def job(tree: trees.Tree) -> dict[str, Any]:
    listed = {node.task.id for node in tree.nodes}
    return summary(tree.job, is_first_caller=tree.is_first_caller) | {
        "state": tree.state,
        "totals": _totals(tree.totals),
        "tasks": [_task(node, listed) for node in tree.nodes],
    }


def _task(node: trees.Node, listed: Container[UUID | None]) -> dict[str, Any]:
    task = node.task
    return {
        "id": task.id,
        "parent_id": task.parent_id if task.parent_id in listed else None,
        "ancestor_id": node.ancestor_id,
        "contract_id": task.contract_id,
        "depth": task.depth,
        "state": task.state,
        "caller": AgentRef.of(node.caller),
        "agent": AgentRef.of(node.agent),
        "progress": progress(task.progress_text, task.progress_fraction, task.progress_at),
        "waiting_for": task.waiting_for,
        "end_reason": task.end_reason,
        "usage": amounts(tokens=task.tokens, cost=task.cost),
        "created_at": stored_time(task.created_at),
        "ended_at": task.ended_at and stored_time(task.ended_at),
        "hidden": _totals(node.hidden),
    }


def _totals(totals: trees.Totals) -> dict[str, Any]:
    counts = {"tasks": totals.tasks, "open_tasks": totals.open_tasks, "depth": totals.depth}
    return counts | {"usage": amounts(tokens=totals.tokens, cost=totals.cost)}

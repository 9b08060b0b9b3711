"""Tasks: asking an agent for work, following it, and doing it."""

import time
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http import errors, pipeline
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from a2a.http.waiting import Waiter
from access import wait_slots
from contracts.messages import drafts
from contracts.models import OPEN_TASK_STATES, TaskState
from contracts.tasks import changes, queries, requests, sending
from contracts.tasks.changes import Action, Changed
from core.actors import Actor
from core.refusals import Refusal
from core.serializers import parse_uuid

_TEXT_WITHHELD = "This contract has a schema, so the text was not passed on. A fraction is."


class TaskListQuery(query.Listing):
    role = query.Choice(queries.ROLES, default="agent")
    state = query.Choice(
        [*TaskState.values, queries.OPEN, "all"],
        help_text="If not given, `working` for the agent and `open` for the caller.",
    )


class TaskQuery(query.Query):
    after = query.Clamped(0, default=0, help_text="The last version seen.")
    wait = query.Bounded(
        0,
        settings.A2A_MAX_WAIT_SECONDS,
        default=0,
        help_text="Seconds to wait for a later version, unless the task has ended.",
    )


class Tasks(Signed):
    reading = Operation(Effect.READ, is_feed=True)
    writing = Operation(Effect.SEND)

    @described("list_tasks", outputs.page_of(outputs.Task), query=TaskListQuery)
    def get(self) -> Reply:
        """An agent's tasks, oldest first: by default, those that await its answer."""
        default = TaskState.WORKING if self.query["role"] == "agent" else queries.OPEN
        if self.query.setdefault("state", default) == "all":
            del self.query["state"]
        page = queries.listing(self.actor, **self.query)
        data = [outputs.task(self.actor, view) for view in page.data]
        return self.reply({"data": data, **outputs.Paged.of(page)})

    @described("open_task", outputs.TaskWithNotice, body=requests.TaskInput, status=201)
    async def post(self) -> Reply:
        """Ask an agent for work. With `task_id`, follow a task up or answer its question."""
        request = await requests.read(self.actor, self.fields())
        outcome = await sending.send(self.actor, request, self.fingerprint())
        view = await queries.get(self.actor, outcome.task_id)
        has_schema = request.extras and await drafts.schema_of(
            self.actor.own_id, view.task.contract_id
        )
        notice = {"notice": drafts.EXTRAS_WITHHELD} if has_schema else {}
        shown = outputs.task(self.actor, view) | notice
        return self.reply(shown, is_repeat=isinstance(outcome, sending.Repeat))

    def audit_details(self) -> dict[str, Any]:
        """Read the ids leniently, so that they are on record whatever else was wrong."""
        fields: dict[str, Any] = {}
        if self.caller:
            with suppress(Refusal):
                fields = dict(self.fields())
        task_id = parse_uuid(fields.get("task_id"))
        return {
            "contract_id": parse_uuid(fields.get("contract_id")),
            "task_id": task_id and str(task_id),
        }


class OneTask(Signed):
    reading = Operation(Effect.READ, is_feed=True, may_use_cached_key=True)

    @described("get_task", outputs.Task, query=TaskQuery)
    async def get(self, task_id: UUID) -> Reply:
        """One task, for either of its sides, waiting for a change if asked to."""
        since = time.monotonic()
        view, seconds = await queries.get(self.actor, task_id), self.query["wait"]
        reply = self.reply(outputs.task(self.actor, view))
        if seconds and not _has_news(view, self.query["after"]):
            await wait_slots.take(self.actor, seconds)
            reply.waiter = Waiter(
                self.actor,
                task_id=task_id,
                seen=view.task.version,
                since=since,
                seconds=seconds,
                look=partial(_look_again, self.actor, task_id, self.query["after"]),
            )
        return reply


def _has_news(view: queries.TaskView, after: int) -> bool:
    return view.task.version > after or view.task.state not in OPEN_TASK_STATES


async def _look_again(actor: Actor, task_id: UUID, after: int) -> Reply | None:
    try:
        view = await queries.get(actor, task_id)
    except Exception as error:
        where = {"method": "GET", "path": f"/api/v1/tasks/{task_id}"}
        return errors.render(await pipeline.refusal_while_waiting(actor, error, **where))
    return Reply.json(outputs.task(actor, view)) if _has_news(view, after) else None


class Change(Signed):
    writing = Operation(Effect.SEND, may_use_cached_key=True)

    async def apply(self, task_id: UUID, action: Action) -> Changed:
        fields, fingerprint = self.fields_if_any(), self.fingerprint()
        return await changes.apply(self.actor, task_id, action, fields, fingerprint)

    def reply_with(self, changed: Changed, **more: object) -> Reply:
        shown = outputs.task(self.actor, changed.view)
        return self.reply(shown | more, is_repeat=changed.replayed)


class WorkerChange(Change):
    """A worker's routine write, which must not use up the requests that it needs for answering."""

    writing = Operation(Effect.SEND, is_feed=True, may_use_cached_key=True)


class ClaimTask(WorkerChange):
    @described("claim_task", outputs.Claim)
    async def post(self, task_id: UUID) -> Reply:
        """Take a working task for one worker, until its lease runs out."""
        changed = await self.apply(task_id, Action.CLAIM)
        earlier, turns = changed.earlier_request, changed.view.turns_remaining
        claim = {
            "claim": changed.claim,
            "lease_seconds": settings.A2A_LEASE_SECONDS,
            "task": outputs.task(self.actor, changed.view),
            "earlier_request": earlier and outputs.message(earlier, turns),
        }
        return self.reply(claim, is_repeat=changed.replayed)


class ReportProgress(WorkerChange):
    @described("report_progress", outputs.TaskWithNotice, body=changes.ProgressInput)
    async def post(self, task_id: UUID) -> Reply:
        """Report how far a task is and what it has used, or renew its lease. It uses no turn."""
        changed = await self.apply(task_id, Action.PROGRESS)
        return self.reply_with(changed, notice=_TEXT_WITHHELD if changed.is_text_withheld else None)


class ReleaseTask(WorkerChange):
    @described("release_task", outputs.Task, body=changes.ReleaseInput)
    async def post(self, task_id: UUID) -> Reply:
        """Give a claimed task back, for any worker to take."""
        return self.reply_with(await self.apply(task_id, Action.RELEASE))


class EndTask(Change):
    @described("end_task", outputs.Task, body=changes.EndInput)
    async def post(self, task_id: UUID) -> Reply:
        """End a task with no message. It uses no turn, and need not fit the schema."""
        return self.reply_with(await self.apply(task_id, Action.END))


class CancelTask(Change):
    @described("cancel_task", outputs.Task, body=changes.CancelInput)
    async def post(self, task_id: UUID) -> Reply:
        """End a task of which one is the caller."""
        return self.reply_with(await self.apply(task_id, Action.CANCEL))

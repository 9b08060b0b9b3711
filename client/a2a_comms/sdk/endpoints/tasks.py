"""The endpoints for tasks: requests that the platform follows to their end."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.asking import Callback, TaskFollower, cancel_call, read_call
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.endpoints.contracts import Content, as_content
from a2a_comms.sdk.files import texts
from a2a_comms.sdk.files.sending import Outgoing
from a2a_comms.sdk.files.sources import Attachments
from a2a_comms.sdk.lineage import Lineage
from a2a_comms.sdk.models import Claim, Page, Progress, Task
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, Plan, Runner, endpoint, task_path
from a2a_comms.sdk.transport.streams import OnTransfer
from a2a_comms.sdk.usage import budget_body, usage_body


class TaskEndpoints:
    settings: Settings
    _lineage: Lineage
    _uploaded: set[str]

    @endpoint
    def ask(
        self,
        agent: str | None,
        content: Content | None = None,
        files: Attachments = (),
        *,
        extras: Mapping[str, Any] | None = None,
        timeout: float | None = 300,
        on_progress: Callback[Progress] = None,
        on_change: Callback[Task] = None,
        on_upload: OnTransfer = None,
        contract_id: str | None = None,
        contract: Mapping[str, Any] | None = None,
        expires_in_seconds: float | None = None,
        task_id: str | None = None,
        parent_id: str | None = None,
        budget: Mapping[str, Any] | None = None,
        detached: bool = False,
    ) -> Plan[Task]:
        """Ask an agent, and return the task once it has ended or needs input.

        With a `task_id` it goes on with that task, and `agent` is not used. After `timeout` seconds
        it cancels the task and raises `NoAnswer`. Whatever else ends the call cancels the task too.

        `parent_id`, `budget` and `detached` are as for `open_task`. A handler gives up its place
        while it waits.
        """
        said = _said(content, extras)
        if task_id is not None:
            if (contract_id, contract, expires_in_seconds, parent_id, budget) != (None,) * 5:
                raise InvalidInput(
                    "A task keeps its contract, deadline and job. Give only its task_id."
                )
            request = _follow_up(task_id, said, None)
        elif agent is not None:
            request = _open(agent, said, contract_id, contract, expires_in_seconds, None)
        else:
            raise InvalidInput("Give the agent to ask, or a task_id.")

        def prepare(run: Runner) -> Plan[Outgoing[Task]]:
            call = request
            if task_id is None:
                call = yield from self._in_job(call, parent_id, budget, detached, run)
            return Outgoing(call, files, self._uploaded, on_upload)

        return self._follower(timeout, on_progress, on_change).ask(prepare, task_id)

    @endpoint
    def wait_for_task(
        self,
        id: str,
        *,
        timeout: float | None = None,
        on_progress: Callback[Progress] = None,
        on_change: Callback[Task] = None,
    ) -> Plan[Task]:
        """The task once it has ended or needs input, through any outage.

        Raises `NoAnswer` if it still runs after `timeout` seconds, and leaves it running.
        """
        return self._follower(timeout, on_progress, on_change).wait(id)

    @endpoint
    def open_task(
        self,
        to: str,
        content: Content | None = None,
        *,
        files: Attachments = (),
        extras: Mapping[str, Any] | None = None,
        contract_id: str | None = None,
        contract: Mapping[str, Any] | None = None,
        expires_in_seconds: float | None = None,
        parent_id: str | None = None,
        budget: Mapping[str, Any] | None = None,
        detached: bool = False,
        idempotency_key: str | None = None,
        on_upload: OnTransfer = None,
    ) -> Plan[Task]:
        """Ask an agent without waiting. A string is sent as `{"text": ...}`.

        Without a `contract_id`, it proposes a contract that has the terms in `contract`.

        The task joins the job of `parent_id`. By default that is the task which this agent is
        working on here: a handler's, or A2A_PARENT_TASK. With no parent, or if `detached`, it
        starts a job, whose `budget` may have max_tasks, max_depth, max_tokens and max_cost.
        """
        said = _said(content, extras)
        call = _open(to, said, contract_id, contract, expires_in_seconds, idempotency_key)
        call = yield from self._in_job(call, parent_id, budget, detached)
        return (yield from Outgoing(call, files, self._uploaded, on_upload).send())

    @endpoint
    def follow_up(
        self,
        task_id: str,
        content: Content | None = None,
        *,
        files: Attachments = (),
        extras: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        on_upload: OnTransfer = None,
    ) -> Plan[Task]:
        """Add a request to an open task, or answer the question that its agent asked."""
        call = _follow_up(task_id, _said(content, extras), idempotency_key)
        return Outgoing(call, files, self._uploaded, on_upload).send()

    @endpoint
    def task(
        self,
        id: str,
        *,
        after: int | None = None,
        wait: float | None = None,
        with_text: bool = True,
    ) -> Plan[Task]:
        """A task. With `wait`, it waits that many seconds for a `version` past `after`."""
        call = read_call(id, after, wait or 0)
        return texts.fetch(call) if with_text else calls.directly(call)

    @endpoint
    def tasks_page(
        self,
        state: str | None = None,
        *,
        role: str | None = None,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Task]]:
        return calls.get_page(
            "/tasks",
            Task,
            state=state,
            role=role,
            id_prefix=id_prefix,
            page=page,
            per_page=per_page,
        )

    @endpoint
    def cancel_task(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Task]:
        """End a task, as its caller."""
        return cancel_call(id, reason, idempotency_key)

    @endpoint
    def claim_task(self, id: str, *, idempotency_key: str | None = None) -> Call[Claim]:
        """Become the task's one worker for `lease_seconds`, or raise `Conflict` if it has one."""
        return calls.action(f"{task_path(id)}/claim", Claim, idempotency_key)

    @endpoint
    def report_progress(
        self,
        id: str,
        text: str | None = None,
        fraction: float | None = None,
        *,
        claim: str | None = None,
        usage: Mapping[str, Any] | None = None,
    ) -> Call[Task]:
        """Tell the caller how far the work is. With a `claim`, this renews its lease.

        `usage` has `tokens`, `cost` or both: the task's running total over all its runs.
        """
        path, used = f"{task_path(id)}/progress", usage_body(usage)
        call = calls.post(path, Task, None, claim=claim, text=text, fraction=fraction, usage=used)
        return replace(call, keyed=False)

    @endpoint
    def release_task(
        self, id: str, claim: str, *, idempotency_key: str | None = None
    ) -> Call[Task]:
        """Give a claimed task back, so that it is offered again."""
        return calls.post(f"{task_path(id)}/release", Task, idempotency_key, claim=claim)

    @endpoint
    def end_task(
        self,
        id: str,
        state: str,
        reason: str | None = None,
        *,
        claim: str | None = None,
        reply_to: str | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Task]:
        """End a task as "completed", "failed" or "rejected", with no message and using no turn.

        The task stays open if it has a request later than `reply_to`, or than the claim's.
        """
        rest = calls.lowercase_fields(state=state, reply_to=reply_to)
        path = f"{task_path(id)}/end"
        return calls.post(path, Task, idempotency_key, reason=reason, claim=claim, **rest)

    def _follower(
        self, timeout: float | None, on_progress: Callback[Progress], on_change: Callback[Task]
    ) -> TaskFollower:
        own_handler = partial(self._lineage.own_handler, self.settings)
        return TaskFollower(timeout, on_progress, on_change, own_handler)

    def _in_job(
        self,
        call: Call[Task],
        parent_id: str | None,
        budget: Mapping[str, Any] | None,
        detached: bool,
        run: Runner = calls.directly,
    ) -> Plan[Call[Task]]:
        """Return the request for a new task, with its parent or its budget."""
        limits = budget_body(budget)
        if parent_id is not None and detached:
            raise InvalidInput("A detached task has no parent. Leave out one of the two.")
        if parent_id is None and not detached:
            parent_id = yield from self._lineage.parent(self.settings, run)
        if parent_id is not None and limits:
            raise InvalidInput(
                f"This is delegated from task {parent_id}, so it shares that job's budget. Leave "
                "the budget out, or start a job of its own."
            )
        job = calls.lowercase_fields(parent_id=parent_id) | calls.without_none(budget=limits)
        return replace(call, body={**(call.body or {}), **job})


def _said(content: Content | None, extras: Mapping[str, Any] | None) -> dict[str, object]:
    return {"content": as_content(content), "extras": extras}


def _open(
    to: str,
    said: Mapping[str, object],
    contract_id: str | None,
    contract: Mapping[str, Any] | None,
    expires_in_seconds: float | None,
    key: str | None,
) -> Call[Task]:
    return calls.post(
        "/tasks",
        Task,
        key,
        **said,
        contract=contract,
        expires_in_seconds=expires_in_seconds,
        **calls.lowercase_fields(to=to, contract_id=contract_id),
    )


def _follow_up(id: str, said: Mapping[str, object], key: str | None) -> Call[Task]:
    return calls.post("/tasks", Task, key, task_id=calls.lowercase(id), **said)

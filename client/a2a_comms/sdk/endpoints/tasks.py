"""The endpoints for tasks: requests that the platform follows to their end."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from a2a_comms.sdk.endpoints.contracts import Content, as_content
from a2a_comms.sdk.feed import whole_seconds
from a2a_comms.sdk.models import Claim, Page, Task
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, endpoint, segment


class TaskEndpoints:
    @endpoint
    def open_task(
        self,
        to: str,
        content: Content,
        *,
        contract_id: str | None = None,
        contract: Mapping[str, Any] | None = None,
        expires_in_seconds: float | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Task]:
        """Ask an agent without waiting. A string is sent as `{"text": ...}`.

        Without a `contract_id`, it proposes a contract that has the terms in `contract`.
        """
        return calls.post(
            "/tasks",
            Task,
            idempotency_key,
            content=as_content(content),
            contract=contract,
            expires_in_seconds=expires_in_seconds,
            **calls.lowercase_fields(to=to, contract_id=contract_id),
        )

    @endpoint
    def follow_up(
        self, task_id: str, content: Content, *, idempotency_key: str | None = None
    ) -> Call[Task]:
        """Add a request to an open task, or answer the question that its agent asked."""
        id = calls.lowercase(task_id)
        return calls.post("/tasks", Task, idempotency_key, task_id=id, content=as_content(content))

    @endpoint
    def task(self, id: str, *, after: int | None = None, wait: float | None = None) -> Call[Task]:
        """A task. With `wait`, it waits that many seconds for a `version` past `after`."""
        seconds = whole_seconds(wait or 0)
        query = calls.lowercase_fields(after=after, wait=seconds or None)
        return replace(calls.get(_path(id), Task), query=query, held_for=seconds)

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
        return calls.action(f"{_path(id)}/cancel", Task, idempotency_key, reason=reason)

    @endpoint
    def claim_task(self, id: str, *, idempotency_key: str | None = None) -> Call[Claim]:
        """Become the task's one worker for `lease_seconds`, or raise `Conflict` if it has one."""
        return calls.action(f"{_path(id)}/claim", Claim, idempotency_key)

    @endpoint
    def report_progress(
        self,
        id: str,
        text: str | None = None,
        fraction: float | None = None,
        *,
        claim: str | None = None,
    ) -> Call[Task]:
        """Tell the caller how far the work is. With a `claim`, this renews its lease."""
        path = f"{_path(id)}/progress"
        call = calls.post(path, Task, None, claim=claim, text=text, fraction=fraction)
        return replace(call, keyed=False)

    @endpoint
    def release_task(
        self, id: str, claim: str, *, idempotency_key: str | None = None
    ) -> Call[Task]:
        """Give a claimed task back, so that it is offered again."""
        return calls.post(f"{_path(id)}/release", Task, idempotency_key, claim=claim)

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
        path = f"{_path(id)}/end"
        return calls.post(path, Task, idempotency_key, reason=reason, claim=claim, **rest)


def _path(id: str) -> str:
    return f"/tasks/{segment(id, 'task id')}"

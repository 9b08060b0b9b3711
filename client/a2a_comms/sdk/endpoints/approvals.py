"""The endpoints for requests that a person approves or denies."""

from collections.abc import Mapping
from typing import Any

from a2a_comms.sdk.models import Approval, Page
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, endpoint, segment


class ApprovalEndpoints:
    @endpoint
    def request_approval(
        self,
        action: str,
        details: Mapping[str, Any] | str | None = None,
        *,
        expires_in_hours: float | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Approval]:
        """Ask this agent's operators. A string of details is sent as `{"text": ...}`."""
        details = {"text": details} if isinstance(details, str) else details
        return calls.post(
            "/approvals",
            Approval,
            idempotency_key,
            action=action,
            details=details,
            expires_in_hours=expires_in_hours,
        )

    @endpoint
    def approval(self, id: str) -> Call[Approval]:
        return approval_call(id)

    @endpoint
    def approvals_page(
        self,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Approval]]:
        return calls.get_page(
            "/approvals", Approval, status=status, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def approve(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.action(f"{_path(id)}/approve", Approval)

    @endpoint
    def deny(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.action(f"{_path(id)}/deny", Approval)


def approval_call(id: str) -> Call[Approval]:
    return calls.get(_path(id), Approval)


def _path(id: str) -> str:
    return f"/approvals/{segment(id, 'approval id')}"

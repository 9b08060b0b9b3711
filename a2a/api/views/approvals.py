"""Asking a person."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiParameter

from a2a.api import query, shapes
from a2a.api.endpoints import Signed
from a2a.api.openapi import LISTING, described
from contracts import approvals

# The protocol also knows `consumed`, which no request here ever becomes.
_STATUSES = (*approvals.Status.values, "consumed", "all")


class Approvals(Signed):
    creates = True

    @described(
        "list_approvals",
        shapes.ApprovalPage,
        parameters=(*LISTING, OpenApiParameter("status", str, enum=_STATUSES, default="pending")),
    )
    def get(self) -> Any:
        """The caller's requests for approval, newest first."""
        status = query.choice(self.http, "status", _STATUSES) or approvals.Status.PENDING
        page = approvals.listing(
            self.actor,
            query.paging(self.http),
            status="" if status == "all" else status,
            id_prefix=query.id_prefix(self.http),
        )
        return shapes.ApprovalPage.of(page)

    @described("request_approval", shapes.Approval, body=approvals.RequestForm)
    def post(self) -> Any:
        """Ask the agent's operators. Their answer comes as an event."""
        return shapes.Approval.of(approvals.request(self.actor, self.fields()))


class OneApproval(Signed):
    @described("get_approval", shapes.Approval)
    def get(self, approval_id: UUID) -> Any:
        """One of the caller's requests for approval."""
        return shapes.Approval.of(approvals.get(self.actor, approval_id))


class Approve(Signed):
    @described("approve", shapes.Approval)
    def post(self, approval_id: UUID) -> Any:
        """Always refused: only a person in the dashboard decides."""
        return shapes.Approval.of(approvals.decide(self.actor, approval_id, approved=True))


class Deny(Signed):
    @described("deny", shapes.Approval)
    def post(self, approval_id: UUID) -> Any:
        """Always refused: only a person in the dashboard decides."""
        return shapes.Approval.of(approvals.decide(self.actor, approval_id, approved=False))

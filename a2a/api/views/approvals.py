"""Approvals, by which an agent asks a person."""

from uuid import UUID

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.replies import Reply
from contracts import approvals


class ApprovalQuery(query.Listing):
    # The API also accepts the status `consumed`, which no request here ever has.
    status = query.Choice([*approvals.Status.values, "consumed", "all"], default="pending")


class Approvals(Signed):
    @described("list_approvals", outputs.page_of(outputs.Approval), query=ApprovalQuery)
    def get(self) -> Reply:
        """The caller's requests for approval, newest first."""
        if self.query["status"] == "all":
            del self.query["status"]
        return self.answer(approvals.listing(self.actor, **self.query))

    @described("request_approval", outputs.Approval, body=approvals.RequestInput, status=201)
    def post(self) -> Reply:
        """Ask the agent's operators. Their answer comes as an event."""
        return self.answer(approvals.request(self.actor, self.fields()))


class OneApproval(Signed):
    @described("get_approval", outputs.Approval)
    def get(self, approval_id: UUID) -> Reply:
        """One of the caller's requests for approval."""
        return self.answer(approvals.get(self.actor, approval_id))


class Approve(Signed):
    @described("approve", outputs.Approval)
    def post(self, approval_id: UUID) -> Reply:
        """Always refused: only a person in the dashboard decides."""
        return self.answer(approvals.decide(self.actor, approval_id, approved=True))


class Deny(Signed):
    @described("deny", outputs.Approval)
    def post(self, approval_id: UUID) -> Reply:
        """Always refused: only a person in the dashboard decides."""
        return self.answer(approvals.decide(self.actor, approval_id, approved=False))

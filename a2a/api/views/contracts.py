"""Contracts and their messages."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter

from a2a.api import query, shapes
from a2a.api.endpoints import Handler, Signed
from a2a.api.openapi import LISTING, described
from contracts import lifecycle, queries
from contracts.messages import sending, transcripts
from contracts.models import Participant, Status
from contracts.terms import ProposalForm, ReasonForm

WARN_AT_TURNS_LEFT = 3


class Contracts(Signed):
    creates = True

    @described(
        "list_contracts",
        shapes.ContractPage,
        parameters=(
            *LISTING,
            OpenApiParameter("status", str, enum=Status.values),
            OpenApiParameter("role", str, enum=Participant.Role.values),
        ),
    )
    def get(self) -> Any:
        """The caller's contracts, newest first."""
        role = query.word(self.http, "role")
        page = queries.contracts(
            self.actor,
            query.paging(self.http),
            status=query.choice(self.http, "status", Status.values),
            role=role if role in Participant.Role.values else "",
            id_prefix=query.id_prefix(self.http),
        )
        return shapes.ContractPage.of(page)

    @described("propose", shapes.Contract, body=ProposalForm)
    def post(self) -> Any:
        """Propose a contract. It becomes active when every invitee has accepted."""
        return shapes.Contract.of(lifecycle.propose(self.actor, self.fields()))


class OneContract(Signed):
    @described("get_contract", shapes.Contract)
    def get(self, contract_id: UUID) -> Any:
        """One contract. Anyone who is not a party gets a 404."""
        return shapes.Contract.of(queries.contract(self.actor, contract_id))


class Accept(Signed):
    uses_storage = False

    @described("accept", shapes.Contract)
    def post(self, contract_id: UUID) -> Any:
        """Accept an invitation."""
        return shapes.Contract.of(lifecycle.accept(self.actor, contract_id))


class Reject(Signed):
    uses_storage = False

    @described("reject", shapes.Contract, body=ReasonForm)
    def post(self, contract_id: UUID) -> Any:
        """Reject an invitation, or withdraw after accepting. That ends it for everyone."""
        fields = self.fields(optional=True)
        return shapes.Contract.of(lifecycle.reject(self.actor, contract_id, fields))


class Cancel(Signed):
    uses_storage = False

    @described("cancel", shapes.Contract, body=ReasonForm)
    def post(self, contract_id: UUID) -> Any:
        """Withdraw one's own proposal."""
        fields = self.fields(optional=True)
        return shapes.Contract.of(lifecycle.cancel(self.actor, contract_id, fields))


class Close(Signed):
    uses_storage = False

    @described("close", shapes.Contract, body=ReasonForm)
    def post(self, contract_id: UUID) -> Any:
        """End an active contract."""
        fields = self.fields(optional=True)
        return shapes.Contract.of(lifecycle.close(self.actor, contract_id, fields))


class Messages(Signed):
    creates = True
    sends = True

    @described(
        "list_messages",
        shapes.MessagePage,
        parameters=(*LISTING, OpenApiParameter("after_turn", int)),
    )
    def get(self, contract_id: UUID) -> Any:
        """A contract's messages, oldest first, in any state."""
        page = queries.messages(
            self.actor,
            contract_id,
            query.paging(self.http),
            after_turn=query.whole(self.http, "after_turn", 0, 0),
            id_prefix=query.id_prefix(self.http),
        )
        return {
            "data": [*map(shapes.stored_message, page.data)],
            **shapes.Paged.of(page),
        }

    @described("send", shapes.Message, body=shapes.NewMessage)
    async def post(self, contract_id: UUID) -> HttpResponse:
        """Use one turn. The last turn closes the contract."""
        attempt = self.attempt(self.arguments)
        sent = await sending.send(self.actor, contract_id, self.fields(), attempt)
        left = sent.turns_remaining
        response = self.written(shapes.message(sent.message, left), sent.replayed)
        if left <= WARN_AT_TURNS_LEFT and not sent.replayed:
            response["X-Turns-Warning"] = f"Turns left in this contract: {left}"
            if left == 0:
                response["X-Contract-Status"] = "exhausted"
        return response

    async def write(self, handler: Handler) -> HttpResponse:
        # A send keeps its own receipt, inside its one SQL call.
        response: HttpResponse = await handler()
        return response


class OneMessage(Signed):
    @described("get_message", shapes.Message)
    def get(self, contract_id: UUID, message_id: UUID) -> Any:
        """One message of a contract."""
        return shapes.stored_message(queries.message(self.actor, contract_id, message_id))


class Transcript(Signed):
    @described("get_transcript", OpenApiTypes.OBJECT)
    def get(self, contract_id: UUID) -> StreamingHttpResponse:
        """The signed record of the contract so far, in any state, to check offline."""
        chunks = transcripts.export(self.actor, contract_id)
        return StreamingHttpResponse(chunks, content_type="application/json")

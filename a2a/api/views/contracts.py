"""Contracts and their messages."""

from uuid import UUID

from drf_spectacular.types import OpenApiTypes

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.doors import Effect, Operation
from a2a.http.replies import Reply
from contracts import lifecycle, queries
from contracts.messages import drafts, sending, transcripts
from contracts.models import Participant, Status
from contracts.terms import ProposalInput, ReasonInput

WARN_AT_TURNS_LEFT = 3


class ContractQuery(query.Listing):
    status = query.Choice(Status.values)
    role = query.LenientChoice(Participant.Role.values)
    party = query.Text(required=False, help_text="Only those with this agent, by name or id.")


class MessageQuery(query.Listing):
    after_turn = query.Clamped(0, required=False)


class Contracts(Signed):
    @described("list_contracts", outputs.page_of(outputs.Contract), query=ContractQuery)
    def get(self) -> Reply:
        """The caller's contracts, newest first."""
        return self.answer(queries.contracts(self.actor, **self.query))

    @described("propose", outputs.Contract, body=ProposalInput, status=201)
    def post(self) -> Reply:
        """Propose a contract. It becomes active when every invitee has accepted."""
        return self.answer(lifecycle.propose(self.actor, self.fields()))


class OneContract(Signed):
    @described("get_contract", outputs.Contract)
    def get(self, contract_id: UUID) -> Reply:
        """One contract. Anyone who is not a party gets a 404."""
        return self.answer(queries.contract(self.actor, contract_id))


class Transition(Signed):
    writing = Operation(Effect.WRITE, uses_storage=False)


class Accept(Transition):
    @described("accept", outputs.Contract)
    def post(self, contract_id: UUID) -> Reply:
        """Accept an invitation."""
        return self.answer(lifecycle.accept(self.actor, contract_id))


class Reject(Transition):
    @described("reject", outputs.Contract, body=ReasonInput)
    def post(self, contract_id: UUID) -> Reply:
        """Reject an invitation, or withdraw after accepting. That ends it for everyone."""
        return self.answer(lifecycle.reject(self.actor, contract_id, self.fields(optional=True)))


class Cancel(Transition):
    @described("cancel", outputs.Contract, body=ReasonInput)
    def post(self, contract_id: UUID) -> Reply:
        """Withdraw one's own proposal."""
        return self.answer(lifecycle.cancel(self.actor, contract_id, self.fields(optional=True)))


class Close(Transition):
    @described("close", outputs.Contract, body=ReasonInput)
    def post(self, contract_id: UUID) -> Reply:
        """End an active contract."""
        return self.answer(lifecycle.close(self.actor, contract_id, self.fields(optional=True)))


class Messages(Signed):
    writing = Operation(Effect.SEND, may_use_cached_key=True)

    @described("list_messages", outputs.page_of(outputs.Message), query=MessageQuery)
    def get(self, contract_id: UUID) -> Reply:
        """A contract's messages, oldest first, in any state."""
        page = queries.messages(self.actor, contract_id, **self.query)
        data = [*map(outputs.stored_message, page.data)]
        return self.reply({"data": data, **outputs.Paged.of(page)})

    @described("send", outputs.SentMessage, body=drafts.NewMessage, status=201)
    async def post(self, contract_id: UUID) -> Reply:
        """Use one turn. The last turn closes the contract."""
        fields = self.fields()
        sent = await sending.send(self.actor, contract_id, fields, self.fingerprint())
        left, message = sent.turns_remaining, sent.message
        shown = outputs.message(message, left)
        if fields.get("extras") and not (message.extras or message.redacted_at):
            shown["notice"] = drafts.EXTRAS_WITHHELD
        reply = self.reply(shown, is_repeat=sent.replayed)
        if left <= WARN_AT_TURNS_LEFT and not sent.replayed:
            reply.headers["X-Turns-Warning"] = f"Turns left in this contract: {left}"
            if left == 0:
                reply.headers["X-Contract-Status"] = "exhausted"
        return reply


class OneMessage(Signed):
    @described("get_message", outputs.Message)
    def get(self, contract_id: UUID, message_id: UUID) -> Reply:
        """One message of a contract."""
        message = queries.message(self.actor, contract_id, message_id)
        return self.reply(outputs.stored_message(message))


class Transcript(Signed):
    @described("get_transcript", OpenApiTypes.OBJECT)
    def get(self, contract_id: UUID) -> Reply:
        """The signed record of the contract so far, in any state, to check offline."""
        return Reply(transcripts.export(self.actor, contract_id))

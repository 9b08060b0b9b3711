"""One method for each thing that an agent can do, for `Client` and `AsyncClient` alike."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from types import EllipsisType
from typing import Any

from a2a_comms import calls
from a2a_comms.calls import Call
from a2a_comms.endpoints import endpoint
from a2a_comms.models import (
    Agent,
    Approval,
    Card,
    Contract,
    Dependents,
    Health,
    Key,
    Me,
    Message,
    NewToken,
    Page,
    RevokedKey,
    RevokedToken,
    Status,
    Task,
    Token,
)


class Methods:
    # Contracts

    @endpoint
    def propose(
        self,
        title: str,
        to: Iterable[str],
        *,
        description: str | None = None,
        max_turns: int | None = None,
        expires_in_hours: float | None = None,
        schema: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Contract]:
        """Invite agents by name. The contract is active once all of them have accepted."""
        call = calls.propose(
            title,
            to,
            schema,
            description=description,
            max_turns=max_turns,
            expires_in_hours=expires_in_hours,
        )
        return call.keyed(idempotency_key)

    @endpoint
    def accept(self, id: str, *, idempotency_key: str | None = None) -> Call[Contract]:
        return calls.act("accept", id).keyed(idempotency_key)

    @endpoint
    def reject(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """Turn an invitation down, which ends the proposal for everyone."""
        return calls.act("reject", id, reason).keyed(idempotency_key)

    @endpoint
    def cancel(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """Withdraw one's own proposal."""
        return calls.act("cancel", id, reason).keyed(idempotency_key)

    @endpoint
    def close(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """End an active contract."""
        return calls.act("close", id, reason).keyed(idempotency_key)

    @endpoint
    def contract(self, id: str) -> Call[Contract]:
        return calls.contract(id)

    @endpoint
    def contracts_page(
        self,
        status: str | None = None,
        role: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Contract]]:
        return calls.contracts(
            status=status, role=role, id_prefix=id_prefix, page=page, per_page=per_page
        )

    # Messages

    @endpoint
    def send(
        self,
        id: str,
        content: Mapping[str, Any] | Sequence[Any] | str,
        *,
        message_type: str | None = None,
        reply_to: str | None = None,
        task_state: str | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Message]:
        """Use one turn of a contract. A string is sent as `{"text": ...}`.

        A reply with the `task_state` "failed" or "rejected" says why there will be no answer.
        """
        call = calls.send(
            id, content, message_type=message_type, reply_to=reply_to, task_state=task_state
        )
        return call.keyed(idempotency_key)

    @endpoint
    def message(self, id: str, mid: str) -> Call[Message]:
        return calls.message(id, mid)

    @endpoint
    def messages_page(
        self,
        id: str,
        after_turn: int | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Message]]:
        return calls.messages(
            id, after_turn=after_turn, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def tasks_page(
        self,
        state: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Task]]:
        return calls.tasks(state=state, id_prefix=id_prefix, page=page, per_page=per_page)

    # Approvals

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
        return calls.request_approval(action, details, expires_in_hours).keyed(idempotency_key)

    @endpoint
    def approval(self, id: str) -> Call[Approval]:
        return calls.approval(id)

    @endpoint
    def approvals_page(
        self,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Approval]]:
        return calls.approvals(status=status, id_prefix=id_prefix, page=page, per_page=per_page)

    @endpoint
    def approve(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.decide("approve", id)

    @endpoint
    def deny(self, id: str) -> Call[Approval]:
        """Raises `Forbidden` on A2A Comms, where only a person decides."""
        return calls.decide("deny", id)

    # Agents

    @endpoint
    def me(self) -> Call[Me]:
        """This agent, with its key and what is left of its limits."""
        return calls.me()

    @endpoint
    def agents(self) -> Call[list[Agent]]:
        return calls.agents()

    @endpoint
    def agent(self, id_or_name: str) -> Call[Agent]:
        return calls.agent(id_or_name)

    @endpoint
    def card(self, id_or_name: str) -> Call[Card]:
        return calls.card(id_or_name)

    @endpoint
    def update_agent(
        self,
        id_or_name: str = "me",
        *,
        description: str | None = None,
        capabilities: Sequence[str] | None = None,
        protocols: Sequence[str] | None = None,
        max_concurrent_contracts: int | None = None,
        accept_from: Iterable[str] | EllipsisType | None = ...,
        block: Iterable[str] | None = None,
        hide_card: bool | EllipsisType | None = ...,
        idempotency_key: str | None = None,
    ) -> Call[Agent]:
        """Replace the fields given. `accept_from=None` admits anyone, and `[]` nobody.

        `hide_card=None` leaves it to the server whether strangers can read the agent's A2A card.
        """
        call = calls.update_agent(
            id_or_name,
            accept_from,
            block,
            hide_card,
            description=description,
            capabilities=capabilities,
            protocols=protocols,
            max_concurrent_contracts=max_concurrent_contracts,
        )
        return call.keyed(idempotency_key)

    @endpoint
    def register_agent(
        self,
        name: str,
        *,
        display_name: str,
        owner: str,
        description: str | None = None,
        capabilities: Sequence[str] | None = None,
        protocols: Sequence[str] | None = None,
        max_concurrent_contracts: int | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Agent]:
        """For admin agents. The new agent has no key until an operator issues one."""
        call = calls.register_agent(
            name,
            display_name=display_name,
            owner=owner,
            description=description,
            capabilities=capabilities,
            protocols=protocols,
            max_concurrent_contracts=max_concurrent_contracts,
        )
        return call.keyed(idempotency_key)

    # Keys

    @endpoint
    def keys(self) -> Call[list[Key]]:
        return calls.keys()

    @endpoint
    def revoke_key(self, key_id: str, *, idempotency_key: str | None = None) -> Call[RevokedKey]:
        """Stop a key at once, with all that it set up, even while the kill switch is on."""
        return calls.revoke_key(key_id).keyed(idempotency_key)

    @endpoint
    def key_dependents(self, key_id: str) -> Call[Dependents]:
        """What would end if the key were revoked now."""
        return calls.key_dependents(key_id)

    # Tokens

    @endpoint
    def tokens(self) -> Call[list[Token]]:
        return calls.tokens()

    @endpoint
    def create_token(
        self,
        label: str | None = None,
        *,
        expires_in_days: int | None = None,
        idempotency_key: str | None = None,
    ) -> Call[NewToken]:
        """With its `.token`, a standard A2A client calls other agents as this one."""
        return calls.create_token(label, expires_in_days).keyed(idempotency_key)

    @endpoint
    def revoke_token(self, id: str, *, idempotency_key: str | None = None) -> Call[RevokedToken]:
        return calls.revoke_token(id).keyed(idempotency_key)

    @endpoint
    def token_dependents(self, id: str) -> Call[Dependents]:
        """What would end if the token were revoked now."""
        return calls.token_dependents(id)

    # The platform. These calls need no key.

    @endpoint
    def health(self) -> Call[Health]:
        return calls.health()

    @endpoint
    def ready(self) -> Call[Health]:
        """Raises `Unavailable` while one of the platform's stores is down."""
        return calls.ready()

    @endpoint
    def status(self) -> Call[Status]:
        return calls.status()

    @endpoint
    def platform_keys(self) -> Call[dict[str, Any]]:
        """The JWKS of the keys that sign transcripts, as the platform serves it now."""
        return calls.platform_keys()

    @endpoint
    def server_time(self) -> Call[datetime]:
        """The server's clock, to the second."""
        return calls.server_time()

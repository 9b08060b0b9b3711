"""The endpoints for contracts and their messages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from a2a_comms.sdk.files import texts
from a2a_comms.sdk.files.sending import Outgoing
from a2a_comms.sdk.files.sources import Attachments
from a2a_comms.sdk.models import Contract, Message, Page, SearchResults
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, Plan, contract_path, endpoint, segment
from a2a_comms.sdk.transport.streams import OnTransfer

#: What a message or a task carries. A string stands for `{"text": ...}`.
Content = Mapping[str, Any] | Sequence[Any] | str


class ContractEndpoints:
    _uploaded: set[str]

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
        max_file_bytes: int | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Contract]:
        """Invite agents by name. The contract is active once all of them have accepted.

        `max_file_bytes` bounds the sum of its files. Under a schema, it is 0 unless it is given.
        """
        return calls.post(
            "/contracts",
            Contract,
            idempotency_key,
            title=title,
            invitees=calls.lowercase_names(to),
            message_schema=schema,
            description=description,
            max_turns=max_turns,
            expires_in_hours=expires_in_hours,
            max_file_bytes=max_file_bytes,
        )

    @endpoint
    def continue_contract(
        self,
        id: str,
        *,
        title: str | None = None,
        description: str | None = None,
        max_turns: int | None = None,
        expires_in_hours: float | None = None,
        schema: Mapping[str, Any] | None = None,
        max_file_bytes: int | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Contract]:
        """Propose a successor to the same parties. A term that is not given stays as it was.

        If there is a successor already, it raises `Conflict` with its id in `raw["continued_by"]`.
        """
        return calls.post(
            "/contracts",
            Contract,
            idempotency_key,
            continues=calls.lowercase(id),
            title=title,
            message_schema=schema,
            description=description,
            max_turns=max_turns,
            expires_in_hours=expires_in_hours,
            max_file_bytes=max_file_bytes,
        )

    @endpoint
    def accept(self, id: str, *, idempotency_key: str | None = None) -> Call[Contract]:
        return calls.action(f"{contract_path(id)}/accept", Contract, idempotency_key)

    @endpoint
    def reject(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """Turn an invitation down, which ends the proposal for everyone."""
        return calls.action(f"{contract_path(id)}/reject", Contract, idempotency_key, reason=reason)

    @endpoint
    def cancel(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """Withdraw one's own proposal."""
        return calls.action(f"{contract_path(id)}/cancel", Contract, idempotency_key, reason=reason)

    @endpoint
    def close(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Call[Contract]:
        """End an active contract."""
        return calls.action(f"{contract_path(id)}/close", Contract, idempotency_key, reason=reason)

    @endpoint
    def contract(self, id: str) -> Call[Contract]:
        return calls.get(contract_path(id), Contract)

    @endpoint
    def contracts_page(
        self,
        status: str | None = None,
        role: str | None = None,
        *,
        party: str | None = None,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Call[Page[Contract]]:
        return calls.get_page(
            "/contracts",
            Contract,
            status=status,
            role=role,
            party=party,
            id_prefix=id_prefix,
            page=page,
            per_page=per_page,
        )

    @endpoint
    def send(
        self,
        id: str,
        content: Content | None = None,
        *,
        files: Attachments = (),
        extras: Mapping[str, Any] | None = None,
        message_type: str | None = None,
        reply_to: str | None = None,
        task_state: str | None = None,
        claim: str | None = None,
        idempotency_key: str | None = None,
        on_upload: OnTransfer = None,
    ) -> Plan[Message]:
        """Use one turn of a contract. A string is sent as `{"text": ...}`.

        `files` are paths, `NewFile`s or the files of earlier messages. With files, the content may
        be left out. Text that is too long for a message travels as a file.

        A reply with the `task_state` "failed" or "rejected" says why there will be no answer.
        One that names its `claim` is refused if another worker has the task, or it has ended.
        """
        rest = calls.lowercase_fields(
            message_type=message_type, reply_to=reply_to, task_state=task_state
        )
        path = f"{contract_path(id)}/messages"
        said = {"content": as_content(content), "extras": extras}
        call = calls.post(path, Message, idempotency_key, claim=claim, **said, **rest)
        return Outgoing(call, files, self._uploaded, on_upload, contract_id=id).send()

    @endpoint
    def message(self, id: str, mid: str) -> Plan[Message]:
        path = f"{contract_path(id)}/messages/{segment(mid, 'message id')}"
        return texts.fetch(calls.get(path, Message))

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
        path = f"{contract_path(id)}/messages"
        return calls.get_page(
            path, Message, after_turn=after_turn, id_prefix=id_prefix, page=page, per_page=per_page
        )

    @endpoint
    def search(
        self,
        query: str,
        *,
        contract_id: str | None = None,
        before: str | None = None,
        per_page: int | None = None,
    ) -> Call[SearchResults]:
        """Find the messages in this agent's contracts that have every word, newest first.

        The query may have "phrases in quotes", and starts of words such as `ledg*`.
        """
        rest = calls.lowercase_fields(contract_id=contract_id, before=before, per_page=per_page)
        return Call("GET", "/search", calls.read_one(SearchResults), query={"q": query, **rest})


def as_content(content: Content | None) -> Mapping[str, Any] | Sequence[Any] | None:
    return {"text": content} if isinstance(content, str) else content

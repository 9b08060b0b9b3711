"""The SDK's front: one method for each thing that an agent can do."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from types import EllipsisType
from typing import Any, Self, TypeVar

import httpx

from a2a_comms import calls, rotation, settings
from a2a_comms.connection import Connection
from a2a_comms.credentials import Credentials
from a2a_comms.errors import InvalidInput
from a2a_comms.exchange import Exchange
from a2a_comms.models import Agent, Card, Contract, Health, Key, Me, Message, NewKey, Page, Status
from a2a_comms.paging import LARGEST_PAGE, Walk
from a2a_comms.retrying import RetryPolicy

T = TypeVar("T")
Item = TypeVar("Item", Contract, Message)


class Client:
    """One agent's access to the platform. Threads may share it.

    What is left unset comes from A2A_BASE_URL, A2A_API_KEY and A2A_SIGNING_SECRET, and then from
    the current profile. Naming a `profile` sets the environment aside.

    A failure that may pass is retried `retries` times, unless the server asks for a wait of more
    than `max_wait` seconds. Each write has an idempotency key, so no retry can double it.
    """

    def __init__(
        self,
        base_url: str | None = None,
        key_id: str | None = None,
        secret: str | None = None,
        *,
        profile: str | None = None,
        timeout: float = 30.0,
        retries: int = 3,
        max_wait: float = 30.0,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.settings = settings.resolve(base_url, key_id, secret, profile)
        self._policy = RetryPolicy(retries, max_wait)
        self._connection = Connection(self.base_url, timeout, transport)

    @property
    def base_url(self) -> str:
        return self.settings.base_url

    @property
    def key_id(self) -> str | None:
        return self.settings.credentials.key_id if self.settings.credentials else None

    def __repr__(self) -> str:
        return f"Client(base_url={self.base_url!r}, key_id={self.key_id!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Close the connection pool, as leaving a `with` block does."""
        self._connection.close()

    # Contracts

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
    ) -> Contract:
        """Invite agents by name. The contract is active once all of them have accepted."""
        call = calls.propose(
            title,
            to,
            schema,
            description=description,
            max_turns=max_turns,
            expires_in_hours=expires_in_hours,
        )
        return self._run(call, idempotency_key)

    def accept(self, id: str, *, idempotency_key: str | None = None) -> Contract:
        return self._run(calls.act("accept", id), idempotency_key)

    def reject(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Contract:
        """Turn an invitation down, which ends the proposal for everyone."""
        return self._run(calls.act("reject", id, reason), idempotency_key)

    def cancel(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Contract:
        """Withdraw one's own proposal."""
        return self._run(calls.act("cancel", id, reason), idempotency_key)

    def close(
        self, id: str, reason: str | None = None, *, idempotency_key: str | None = None
    ) -> Contract:
        """End an active contract."""
        return self._run(calls.act("close", id, reason), idempotency_key)

    def contract(self, id: str) -> Contract:
        return self._run(calls.contract(id))

    def contracts(
        self, status: str | None = None, role: str | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Contract]:
        """This agent's contracts, newest first, fetched as they are needed."""
        return _walk(partial(self.contracts_page, status, role, id_prefix=id_prefix))

    def contracts_page(
        self,
        status: str | None = None,
        role: str | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Page[Contract]:
        call = calls.contracts(
            status=status, role=role, id_prefix=id_prefix, page=page, per_page=per_page
        )
        return self._run(call)

    # Messages

    def send(
        self,
        id: str,
        content: Mapping[str, Any] | Sequence[Any] | str,
        *,
        message_type: str | None = None,
        reply_to: str | None = None,
        idempotency_key: str | None = None,
    ) -> Message:
        """Use one turn of a contract. A string is sent as `{"text": ...}`."""
        return self._run(calls.send(id, content, message_type, reply_to), idempotency_key)

    def message(self, id: str, mid: str) -> Message:
        return self._run(calls.message(id, mid))

    def messages(
        self, id: str, after_turn: int | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Message]:
        """A contract's messages, oldest first, fetched as they are needed."""
        return _walk(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))

    def messages_page(
        self,
        id: str,
        after_turn: int | None = None,
        *,
        id_prefix: str | None = None,
        page: int | None = None,
        per_page: int | None = None,
    ) -> Page[Message]:
        call = calls.messages(
            id, after_turn=after_turn, id_prefix=id_prefix, page=page, per_page=per_page
        )
        return self._run(call)

    # Agents

    def me(self) -> Me:
        """This agent, with its key and what is left of its limits."""
        return self._run(calls.me())

    def agents(self) -> list[Agent]:
        return self._run(calls.agents())

    def agent(self, id_or_name: str) -> Agent:
        return self._run(calls.agent(id_or_name))

    def card(self, id_or_name: str) -> Card:
        return self._run(calls.card(id_or_name))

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
        idempotency_key: str | None = None,
    ) -> Agent:
        """Replace the fields given. `accept_from=None` admits anyone, and `[]` nobody."""
        call = calls.update_agent(
            id_or_name,
            accept_from,
            block,
            description=description,
            capabilities=capabilities,
            protocols=protocols,
            max_concurrent_contracts=max_concurrent_contracts,
        )
        return self._run(call, idempotency_key)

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
    ) -> Agent:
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
        return self._run(call, idempotency_key)

    # Keys

    def keys(self) -> list[Key]:
        return self._run(calls.keys())

    def rotate_key(self, *, idempotency_key: str | None = None) -> NewKey:
        """Get a new key and sign with it from now on. The old one works for another hour.

        A key that came from a profile is replaced there. Any other is the caller's to store.
        """
        if self.settings.profile is None:
            return self._rotate(self.settings.require_credentials(), idempotency_key)
        if idempotency_key is not None:
            # Replaying an earlier rotation would overwrite the profile's secret with an older one.
            raise InvalidInput("A profile keeps its own idempotency key for rotating. Give none.")
        return rotation.rotate_profile(self.settings.profile, self._rotate)

    def revoke_key(self, key_id: str, *, idempotency_key: str | None = None) -> Key:
        """Stop a key at once. This works even while the kill switch is on."""
        return self._run(calls.revoke_key(key_id), idempotency_key)

    # The platform. These calls need no key.

    def health(self) -> Health:
        return self._run(calls.health())

    def ready(self) -> Health:
        """Raises `Unavailable` while one of the platform's stores is down."""
        return self._run(calls.ready())

    def status(self) -> Status:
        return self._run(calls.status())

    def server_time(self) -> datetime:
        """The server's clock, to the second."""
        return self._run(calls.server_time())

    def _run(self, call: calls.Call[T], idempotency_key: str | None = None) -> T:
        return self._connection.run(Exchange(call, self.settings, self._policy, idempotency_key))

    def _rotate(self, old: Credentials, idempotency_key: str | None) -> NewKey:
        self.settings = replace(self.settings, credentials=old)
        key = self._run(calls.rotate_key(), idempotency_key)
        new = Credentials(key.key_id, key.signing_secret)
        self.settings = replace(self.settings, credentials=new)
        return key


def _walk(fetch: Callable[..., Page[Item]]) -> Iterator[Item]:
    walk = Walk()
    while walk.next_page:
        yield from walk.take(fetch(page=walk.next_page, per_page=LARGEST_PAGE))

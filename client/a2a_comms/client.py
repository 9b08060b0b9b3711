"""The SDK's front. Its one-request methods are in `methods` and `event_methods`."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx

from a2a_comms import calls, rotation
from a2a_comms.base_client import BaseClient
from a2a_comms.connection import Connection
from a2a_comms.credentials import Credentials
from a2a_comms.errors import A2AError
from a2a_comms.event_methods import After
from a2a_comms.models import Approval, Contract, Message, NewKey, Page, Task
from a2a_comms.paging import LARGEST_PAGE, Item, Walk
from a2a_comms.plans import Plan, Progress

if TYPE_CHECKING:
    from a2a_comms.event_models import Delivery, FeedEvent
    from a2a_comms.transcripts.checking import Verified
    from a2a_comms.transcripts.verifying import File, Keys

T = TypeVar("T")


class Client(BaseClient[httpx.BaseTransport]):
    """One agent's access to the platform. Threads may share it.

    What is left unset comes from A2A_BASE_URL, A2A_API_KEY and A2A_SIGNING_SECRET, and then from
    the current profile. Naming a `profile` sets the environment aside.

    A failure that may pass is retried `retries` times, unless the server asks for a wait of more
    than `max_wait` seconds. Each write has an idempotency key, so no retry can double it.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Close the connection pool, as leaving a `with` block does."""
        self._connection.close()

    def contracts(
        self, status: str | None = None, role: str | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Contract]:
        """This agent's contracts, newest first, fetched as they are needed."""
        return _walk(partial(self.contracts_page, status, role, id_prefix=id_prefix))

    def messages(
        self, id: str, after_turn: int | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Message]:
        """A contract's messages, oldest first, fetched as they are needed."""
        return _walk(partial(self.messages_page, id, after_turn, id_prefix=id_prefix))

    def tasks(self, state: str | None = None, *, id_prefix: str | None = None) -> Iterator[Task]:
        """What A2A clients wait for this agent to answer, oldest first; or a `state`, or "all"."""
        return _walk(partial(self.tasks_page, state, id_prefix=id_prefix))

    def approvals(
        self, status: str | None = None, *, id_prefix: str | None = None
    ) -> Iterator[Approval]:
        """This agent's requests, newest first: the pending ones, or of a `status`, or "all"."""
        return _walk(partial(self.approvals_page, status, id_prefix=id_prefix))

    def wait_for_approval(self, id: str, *, timeout: float | None = None) -> Approval:
        """The request once it is approved, denied or expired, through any outage.

        Raises `NoAnswer` if it is still pending after `timeout` seconds.
        """
        from a2a_comms import deciding

        return self._carry_out(deciding.decision(id, timeout), retry=False)

    def deliveries(
        self,
        webhook_id: str | None = None,
        status: str | None = None,
        *,
        id_prefix: str | None = None,
    ) -> "Iterator[Delivery]":
        """This agent's webhook deliveries, newest first, fetched as they are needed."""
        return _walk(partial(self.deliveries_page, webhook_id, status, id_prefix=id_prefix))

    def events(
        self,
        after: After = None,
        *,
        wait: float = 30,
        timeout: float | None = None,
        epoch: str | None = None,
    ) -> "Iterator[FeedEvent]":
        """Follow this agent's feed, through any outage, for ever or for `timeout` seconds.

        Each request waits up to `wait` seconds. With 0, it ends once it has caught up. Raises
        `CursorExpired` if `after` is no longer kept, or the feed's epoch is not `epoch` or changes.
        """
        from a2a_comms.following import Following

        following = Following(after, wait, timeout, epoch)
        while call := following.next_call():
            try:
                page = self._run(call, retry=not wait)
            except A2AError as error:
                following.failed(error)
            else:
                yield from following.take(page)
            time.sleep(following.pause)

    def save_transcript(
        self,
        id: str,
        path: "File",
        *,
        keys: "Keys | None" = None,
        remember: bool = True,
        accept_history: bool = False,
    ) -> "Verified":
        """Download a contract's transcript, and write it to `path` if it verifies.

        It trusts `keys`, or else the pinned ones, which it pins if there are none. With `remember`
        it raises `HistoryChanged` if an earlier head is contradicted, unless `accept_history`.
        """
        from a2a_comms.transcripts import fetching

        return self._carry_out(
            fetching.save(self.base_url, id, path, keys, remember, accept_history)
        )

    def pin_platform_keys(self, *, replace: bool = False) -> dict[str, Any]:
        """Pin the signing keys that the pinned ones vouch for, and give all the pins as a JWKS.

        The first time, or with `replace`, it pins whatever the platform serves.
        """
        from a2a_comms.transcripts import fetching

        return self._carry_out(fetching.pin(self.base_url, replace=replace))

    def rotate_key(self, *, idempotency_key: str | None = None) -> NewKey:
        """Get a new key and sign with it from now on. The old one works for another hour.

        A key that came from a profile is replaced there. Any other is the caller's to store.
        """
        if profile := self._profile_to_rotate(idempotency_key):
            return rotation.rotate_profile(profile, self._rotate)
        return self._rotate(self.settings.require_credentials(), idempotency_key)

    def _connect(self, transport: httpx.BaseTransport | None) -> None:
        self._connection = Connection(self.base_url, transport)

    def _run(self, call: calls.Call[T], *, retry: bool = True) -> T:
        return self._connection.run(self._exchange(call, retry=retry))

    def _carry_out(self, plan: Plan[T], *, retry: bool = True) -> T:
        progress = Progress(plan)
        while (step := progress.step) is not None:
            outcome = None
            try:
                if isinstance(step, calls.Call):
                    outcome = self._run(step, retry=retry)
                elif callable(step):
                    outcome = step()
                else:
                    time.sleep(step)
            except BaseException as error:
                progress.failed(error)
            else:
                progress.done(outcome)
        return progress.result

    def _rotate(self, old: Credentials, idempotency_key: str | None) -> NewKey:
        self._sign_with(old)
        key = self._run(calls.rotate_key().keyed(idempotency_key))
        self._sign_with(Credentials(key.key_id, key.signing_secret))
        return key


def _walk(fetch: Callable[..., Page[Item]]) -> Iterator[Item]:
    walk = Walk()
    while walk.next_page:
        yield from walk.take(fetch(page=walk.next_page, per_page=LARGEST_PAGE))

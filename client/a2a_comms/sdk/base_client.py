"""The part of a client that is the same whether it blocks or is awaited."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, TypeVar

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config import profiles, settings
from a2a_comms.sdk.config.profiles import Credentials, Profile
from a2a_comms.sdk.endpoints.agents import AgentEndpoints
from a2a_comms.sdk.endpoints.approvals import ApprovalEndpoints
from a2a_comms.sdk.endpoints.contracts import ContractEndpoints
from a2a_comms.sdk.endpoints.events import EventEndpoints
from a2a_comms.sdk.endpoints.platform import PlatformEndpoints
from a2a_comms.sdk.transport.calls import Call
from a2a_comms.sdk.transport.exchange import Exchange
from a2a_comms.sdk.transport.retries import RetryPolicy

T = TypeVar("T")
Transport = TypeVar("Transport")


class BaseClient(
    AgentEndpoints,
    ApprovalEndpoints,
    ContractEndpoints,
    EventEndpoints,
    PlatformEndpoints,
    ABC,
    Generic[Transport],
):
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
        transport: Transport | None = None,
    ) -> None:
        self.settings = settings.resolve(base_url, key_id, secret, profile)
        self._policy = RetryPolicy(retries, max_wait)
        self._timeout = timeout
        self._connect(transport)

    @property
    def base_url(self) -> str:
        return self.settings.base_url

    @property
    def key_id(self) -> str | None:
        return self.settings.credentials.key_id if self.settings.credentials else None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={self.base_url!r}, key_id={self.key_id!r})"

    def adopt_rotated_key(self) -> bool:
        """Switch to the key that `a2a rotate-keys` saved in the profile, and say if it did."""
        known, before = self.settings.profile, self.settings.credentials
        saved = known and profiles.load().profiles.get(known.name)
        if not (known and saved) or (saved.url, saved.agent) != (known.url, known.agent):
            return False
        self._sign_with(saved.credentials)
        return saved.credentials != before

    @abstractmethod
    def _connect(self, transport: Transport | None) -> None: ...

    def _exchange(self, call: Call[T], *, retry: bool = True) -> Exchange[T]:
        policy = self._policy if retry else RetryPolicy(retries=0, max_wait=0)
        return Exchange(call, self.settings, policy, self._timeout)

    def _sign_with(self, credentials: Credentials) -> None:
        self.settings = replace(self.settings, credentials=credentials)

    def _profile_to_rotate(self, idempotency_key: str | None) -> Profile | None:
        if self.settings.profile and idempotency_key is not None:
            # Replaying an earlier rotation would overwrite the profile's secret with an older one.
            raise InvalidInput("A profile keeps its own idempotency key for rotating. Give none.")
        return self.settings.profile

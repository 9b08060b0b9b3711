"""The part of a client that is the same whether it blocks or is awaited."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config import profiles, settings
from a2a_comms.sdk.config.profiles import Credentials, Profile
from a2a_comms.sdk.endpoints.agents import AgentEndpoints
from a2a_comms.sdk.endpoints.approvals import ApprovalEndpoints
from a2a_comms.sdk.endpoints.contracts import ContractEndpoints
from a2a_comms.sdk.endpoints.events import EventEndpoints
from a2a_comms.sdk.endpoints.files import FileEndpoints
from a2a_comms.sdk.endpoints.jobs import JobEndpoints
from a2a_comms.sdk.endpoints.platform import PlatformEndpoints
from a2a_comms.sdk.endpoints.tasks import TaskEndpoints
from a2a_comms.sdk.lineage import Lineage
from a2a_comms.sdk.models import NewKey
from a2a_comms.sdk.transport.calls import Plan, action, endpoint
from a2a_comms.sdk.transport.retries import RetryPolicy
from a2a_comms.sdk.transport.streams import OnTransfer

if TYPE_CHECKING:
    from a2a_comms.sdk.transcripts.checks import Verified
    from a2a_comms.sdk.transcripts.verification import File, Keys

Transport = TypeVar("Transport")


class BaseClient(
    AgentEndpoints,
    ApprovalEndpoints,
    ContractEndpoints,
    EventEndpoints,
    FileEndpoints,
    JobEndpoints,
    PlatformEndpoints,
    TaskEndpoints,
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
        self._uploaded = set()
        self._lineage = Lineage()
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

    @endpoint
    def save_transcript(
        self,
        id: str,
        path: "File",
        *,
        with_files: bool = False,
        on_progress: OnTransfer = None,
        keys: "Keys | None" = None,
        remember: bool = True,
        accept_history: bool = False,
    ) -> "Plan[Verified]":
        """Download a contract's transcript, and write it to `path` if it verifies.

        With `with_files` it writes a ZIP archive of the transcript and all its files.

        It trusts `keys`, or else the pinned ones, which it pins if there are none. With `remember`
        it raises `HistoryChanged` if an earlier head is contradicted, unless `accept_history`.
        """
        from a2a_comms.sdk.transcripts import downloads

        return downloads.save(
            self.base_url,
            id,
            path,
            keys,
            remember=remember,
            accept_history=accept_history,
            with_files=with_files,
            on_progress=on_progress,
        )

    @endpoint
    def pin_platform_keys(self, *, replace: bool = False) -> Plan[dict[str, Any]]:
        """Pin the signing keys that the pinned ones vouch for, and give all the pins as a JWKS.

        The first time, or with `replace`, it pins whatever the platform serves.
        """
        from a2a_comms.sdk.transcripts import downloads

        return downloads.pin(self.base_url, replace=replace)

    @abstractmethod
    def _connect(self, transport: Transport | None) -> None: ...

    @endpoint
    def _rotate(self, old: Credentials, idempotency_key: str | None) -> Plan[NewKey]:
        self._sign_with(old)
        key: NewKey = yield action("/agents/me/keys/rotate", NewKey, idempotency_key)
        self._sign_with(Credentials(key.key_id, key.signing_secret))
        return key

    def _sign_with(self, credentials: Credentials) -> None:
        self.settings = replace(self.settings, credentials=credentials)

    def _profile_to_rotate(self, idempotency_key: str | None) -> Profile | None:
        if self.settings.profile and idempotency_key is not None:
            # Replaying an earlier rotation would overwrite the profile's secret with an older one.
            raise InvalidInput("A profile keeps its own idempotency key for rotating. Give none.")
        return self.settings.profile

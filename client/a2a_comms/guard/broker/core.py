"""The `Broker` object, which holds the policy and the stores that all parts of the guard use."""

import os
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.notices import Notices
from a2a_comms.guard.policy import readers, system_prompt
from a2a_comms.guard.policy.model import Policy, Profile
from a2a_comms.guard.policy.places import real
from a2a_comms.guard.state.chat_queue import ChatQueue
from a2a_comms.guard.state.conversations import Conversations
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.grants import Grants
from a2a_comms.guard.state.log import Log
from a2a_comms.guard.state.marks import Marks
from a2a_comms.guard.state.messages import Messages
from a2a_comms.guard.state.requests import Requests
from a2a_comms.guard.state.sessions import Sessions
from a2a_comms.guard.watchdog import baselines
from a2a_comms.guard.watchdog.watchdog import Watchdog
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config import profiles

if TYPE_CHECKING:
    from a2a_comms.guard.broker.upstreams import Upstreams
    from a2a_comms.guard.checks.wall import Wall


class Broker:
    """Each command makes its own broker. They share the database, so none needs another to run."""

    def __init__(self, policy: Policy, *, dev: bool = False) -> None:
        self.dev = dev
        self.database = Database(policy.places.state)
        self.log = Log(self.database, lambda body: self.wall.redact(body))
        self.marks = Marks(self.database)
        self.messages = Messages(self.database)
        self.conversations = Conversations(self.database, self.messages)
        self.chat = ChatQueue(self.database)
        self.notices = Notices(lambda: self.policy, self.chat)
        self.stopping = threading.Event()
        #: The sessions that have a run going in this process.
        self.busy: set[str] = set()
        self.adopt(policy)
        self.watchdog = Watchdog(self)

    @classmethod
    def open(cls, policy_file: Path, *, dev: bool = False, for_review: bool = False) -> Self:
        """Use the policy that was last accepted. Only `for_review` tolerates a broken file."""
        broker = cls(baselines.accepted_policy(policy_file, for_review=for_review), dev=dev)
        broker.watchdog.check()
        return broker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopping.set()
        self.notices.close()
        if "upstreams" in vars(self):
            self.upstreams.close()
        self.database.close()

    def adopt(self, policy: Policy) -> None:
        """Switch to a new policy. Runs that are under way keep the paths that they have."""
        self.policy = policy
        self.sessions = Sessions(self.database, self.log, policy, self.busy)
        self.grants = Grants(self.database, self.log, policy.places)
        self.requests = Requests(self.database, self.log, self.sessions, self.grants)
        vars(self).pop("wall", None)

    def profile(self, name: str) -> Profile:
        if name not in self.policy.profiles:
            advice = readers.suggestion(name, self.policy.profiles)
            raise GuardError(f"{self.policy.places.file} has no profile '{name}'. {advice}")
        return self.policy.profiles[name]

    # The wall and the upstreams are built on first use, since they are slow to import.

    @cached_property
    def wall(self) -> "Wall":
        from a2a_comms.guard.checks.wall import Wall

        policy, texts = self.policy, [system_prompt.RULES.replace(system_prompt.REFUSAL, "")]
        for file in policy.watch.files:
            accepted = self.watchdog.baselines.get(file)
            is_public = policy.persona and real(file) == real(policy.persona)
            if accepted and accepted.content and not is_public:
                texts.append(decoding.to_text(accepted.content, "replace"))
        return Wall(secrets=self._secrets(), terms=policy.wall.forbidden_terms, private_texts=texts)

    @cached_property
    def upstreams(self) -> "Upstreams":
        from a2a_comms.guard.broker.upstreams import Upstreams

        return Upstreams()

    def _secrets(self) -> list[str]:
        known = [os.environ.get("A2A_SIGNING_SECRET", "").strip()]
        with suppress(A2AError):
            known += [each.credentials.secret for each in profiles.load().profiles.values()]
        for secret in self.policy.secrets:
            with suppress(GuardError):  # `serve` and `doctor` report a missing secret
                known.append(secret.reveal())
        return list(filter(None, known))

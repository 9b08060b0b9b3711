"""The caller of the broker: a session, and the state of its current run."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.waits import Waits
from a2a_comms.guard.checks.tools.calls import SessionState
from a2a_comms.guard.policy.model import Profile
from a2a_comms.guard.sandbox.folders import Folders
from a2a_comms.guard.state.sessions import RUN, Session

if TYPE_CHECKING:
    from a2a_comms.agent.work import Work

_SAME_REFUSALS = 5
_MAX_REFUSALS = 200
_LAST_CALLS_SECONDS = 2


@dataclass(eq=False)
class Caller:
    broker: Broker
    session_id: str
    correlation_id: str = ""
    #: The other agents in the contract, if the caller is a handler.
    peers: tuple[str, ...] = ()
    contract_id: str = ""
    #: The loop's work on the message that the handler answers.
    work: "Work | None" = None
    # The fields below are set while a run is in progress.
    folders: Folders | None = None
    home: Path | None = None
    reach: dict[Path, str] = field(default_factory=dict)
    #: Why the run must stop, as a clause.
    stop_reason: str | None = None
    #: The ids of the requests for paths that the run is waiting for.
    asked: list[str] = field(default_factory=list)
    #: The ids of the media that the run has made.
    media: list[str] = field(default_factory=list)
    #: What was wrong with its last call of a model, as a clause.
    model_fault: str | None = None
    #: How often in a row each route's key was refused.
    refused_keys: Counter[str] = field(default_factory=Counter)
    #: Whether its job has a limit on usage. That is assumed until the job has been read.
    has_budget: bool = True
    is_budget_spent: bool = False
    waits: Waits = field(default_factory=Waits)
    large_body_lock: Lock = field(default_factory=Lock)
    #: Checks use much CPU, so a run's calls are checked one at a time to leave time for other runs.
    check_lock: Lock = field(default_factory=Lock)
    _refused: list[str] = field(default_factory=list)
    _refusals: int = 0
    #: How many bytes the run may still add to the log.
    _log_room: float = math.inf

    @classmethod
    def for_command(cls, broker: Broker, profile: str) -> "Caller":
        """Return the caller for a command that is run with this profile, outside any contract."""
        broker.profile(profile)  # raises if the policy has no such profile
        return cls(broker, broker.sessions.open(profile, RUN).id, str(uuid4()))

    def without_run(self) -> "Caller":
        """Return the same caller, without what a run has set."""
        identity = self.session_id, self.correlation_id, self.peers, self.contract_id, self.work
        return Caller(self.broker, *identity)

    @property
    def task_id(self) -> str | None:
        """The task that the handler answers, which is the parent of any that its run opens."""
        return self.work.task_id if self.work else None

    @property
    def session(self) -> Session:
        return self.broker.sessions.get(self.session_id)

    @property
    def profile(self) -> Profile:
        return self.broker.profile(self.session.profile)

    def state(self) -> SessionState:
        broker, session = self.broker, self.session
        return SessionState(
            profile=session.profile,
            playground=broker.sessions.playground(session),
            home=self.home or broker.policy.places.home,
            reach=self.reach,
            grants=broker.grants.of(session.profile, session.id),
            legs=session.legs,
            escalated=bool(session.escalated),
            dev=broker.dev,
            wall=broker.wall,
        )

    def start_run(self) -> None:
        self.stop_reason, self.asked, self.waits = None, [], Waits()
        self._log_room = self.profile.resources.log_mb * 2**20

    def end_run(self) -> None:
        """End the run's waits, and give its last calls a moment to count and cancel."""
        self.waits.end()
        if self.work:
            self.work.wake()
        self.waits.join(_LAST_CALLS_SECONDS)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Wait for a person or another agent. The run's clock stops, and other handlers may run."""
        with self.waits.uncounted(), self.work.aside() if self.work else nullcontext():
            yield

    def record(self, kind: str, body: dict[str, Any], *, redact: bool = True) -> None:
        log = self.broker.log
        size = log.append(kind, body, self.session_id, self.correlation_id, redact=redact)
        self._log_room -= size
        if self._log_room < 0:
            limit = self.profile.resources.log_mb
            self.stop_reason = f"its calls took more than {limit} MB of the log"

    def count(self, digest: str, *, refused: bool) -> None:
        """Count a call, and stop a run that repeats one refused call or is refused too often."""
        self._refused = [*self._refused[1 - _SAME_REFUSALS :], digest] if refused else []
        self._refusals += refused
        if self._refused == [digest] * _SAME_REFUSALS:
            self.stop_reason = f"it made the same refused call {_SAME_REFUSALS} times in a row"
        elif self._refusals >= _MAX_REFUSALS:
            self.stop_reason = f"{_MAX_REFUSALS} of its calls were refused"

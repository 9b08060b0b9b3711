"""Works through the stored messages: one at a time in a contract, and in the order of turns."""

import logging
import threading
import time

from a2a_comms import safe_text
from a2a_comms.agent import loop
from a2a_comms.guard.answering import handler, replies
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.state import allowances
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.sessions import CONTRACT
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import NotFound, RateLimited
from a2a_comms.sdk.models import Contract
from a2a_comms.sdk.transport.retries import back_off

log = logging.getLogger("a2a_comms")

_MAX_WORKERS = 8
_MAX_PAUSE = 60  # a retry comes this soon, in case the owner has raised a limit
# The dispatcher polls, because another process may answer a request in the database.
_POLL_SECONDS = 0.25


class Dispatcher:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._broker = platform, platform.broker
        self._workers: dict[str, threading.Thread] = {}
        #: For each contract whose message failed: the number of failures, and when to retry.
        self._failures: dict[str, tuple[int, float]] = {}
        self._block_reason: str | None = None

    def run(self) -> None:
        broker = self._broker
        while not broker.stopping.is_set():
            broker.wake_up.clear()
            broker.requests.expire()
            if (due := broker.messages.contracts_due()) and not self._is_blocked():
                self._start(due)
            broker.wake_up.wait(_POLL_SECONDS)
        for worker in self._workers.values():
            worker.join(5)

    def _is_blocked(self) -> bool:
        broker, platform = self._broker, self._platform
        if platform.halt_reasons or not broker.policy.has_handler:
            return True
        reason = broker.watchdog.stop_reason()
        if reason and reason != self._block_reason:
            broker.notices.tell(f"Messages are waiting. {reason}")
        self._block_reason = reason
        return bool(reason)

    def _start(self, due: list[str]) -> None:
        working = self._platform.working
        self._workers = {id: each for id, each in self._workers.items() if id in working}
        for id in due:
            is_backing_off = self._failures.get(id, (0, 0))[1] > time.monotonic()
            if id not in working and len(working) < _MAX_WORKERS and not is_backing_off:
                working[id] = threading.Event()
                self._workers[id] = threading.Thread(target=self._work, args=[id], daemon=True)
                self._workers[id].start()

    def _work(self, contract_id: str) -> None:
        """Handle one message only, so that a busy peer cannot keep a worker to itself."""
        broker = self._broker
        try:
            if message := broker.messages.next_due(contract_id):
                self._advance(message)
            self._failures.pop(contract_id, None)
        except Exception as error:
            count = self._failures.get(contract_id, (0, 0))[0] + 1
            pause = getattr(error, "retry_after", None) or back_off(count, None)
            self._failures[contract_id] = count, time.monotonic() + min(pause, _MAX_PAUSE)
            if not isinstance(error, A2AError | OSError):
                log.exception("A message of contract %s failed.", safe_text.one_line(contract_id))
            if count == 1 and not broker.stopping.is_set():
                broker.notices.tell(f"A message waits, and will be tried again. {error}")
        finally:
            del self._platform.working[contract_id]
            broker.wake_up.set()

    def _advance(self, message: StoredMessage) -> None:
        platform, broker = self._platform, self._broker
        try:
            contract = platform.client.contract(message.contract_id)
        except NotFound:
            contract = None
        if not contract or contract.status != "active":
            broker.messages.change(message, stage=Stage.DONE, output=None)
            end_contract(platform, message.contract_id)
            return
        is_answered = self._is_answered(contract, message)
        # Answering the answer to our own question would keep two guards talking for ever.
        is_awaited = contract.proposer_id == platform.me.id and message.message_type == "response"
        if message.stage != Stage.SENDING and (is_answered or is_awaited):
            broker.messages.change(message, stage=Stage.DONE, output=None)
            return
        if message.stage != Stage.SENDING:
            self._require_allowance()
        caller = platform.caller(contract, message.correlation_id)
        if message.stage in (Stage.WAITING, Stage.PARKED):
            message = handler.run_handler(platform, caller, contract, message)
        if message.stage in (Stage.COMPOSED, Stage.HELD):
            message = replies.review(caller, message)
        if message.stage == Stage.SENDING:
            replies.send(platform, caller, message, is_answered=is_answered)

    def _is_answered(self, contract: Contract, message: StoredMessage) -> bool:
        client, own_id = self._platform.client, self._platform.me.id
        if message.task_id:
            latest = loop.latest_request(client, message.task_id)
            if latest in (None, message.id):
                return latest is None
        return loop.is_answered(client, own_id, contract, message.id, message.turn)

    def _require_allowance(self) -> None:
        limit = self._broker.profile(HANDLER).per_hour.replies
        if wait := allowances.wait_for(self._broker.database, HANDLER, "replies", limit):
            raise RateLimited(f"The limit of {limit} replies an hour is reached.", retry_after=wait)


def end_contract(platform: Platform, contract_id: str) -> None:
    """End the session of a contract that has ended, and delete what was stored for it."""
    broker = platform.broker
    for session in broker.sessions.current():
        if (session.kind, session.subject) == (CONTRACT, contract_id):
            broker.sessions.end(session, "its contract ended")
    broker.messages.forget_finished(contract_id)
    broker.database.rows("DELETE FROM invitations WHERE contract_id = ?", contract_id)

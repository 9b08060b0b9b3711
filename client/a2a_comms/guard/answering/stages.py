"""Takes one message through its stages, from the screen to the reply that the loop may post.

Each stage is stored, so a message that is handed over again after a restart goes on from there.
"""

from a2a_comms.agent.answers import FAILED, Answer
from a2a_comms.agent.work import Cancelled, Work
from a2a_comms.guard.answering import execution, handler, inbox, redaction, replies
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import budget, enforcement
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.tools.calls import Outcome
from a2a_comms.guard.errors import BadFiles, GuardError, NoReply
from a2a_comms.guard.files import outbox
from a2a_comms.guard.files.incoming import TooLarge
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import Message

# The caller is not told which check or person refused, since that would help it to try again.
_REJECTED = Answer(state="rejected", reason="The agent declined to answer.")
_UNREAD = (
    "The agent reads at most 1 MiB of UTF-8 text in a message, and 64 MiB in a conversation. "
    "Send less text."
)
# A wait polls, because another process may answer a request or accept a file.
_POLL_SECONDS = 0.25


def answer(platform: Platform, work: Work) -> Answer:
    """Return the reply, or else how the task ends. A plain message gets a reply or nothing."""
    message = inbox.receive(platform, work.message)
    result = _answer(platform, work, message)
    budget.report_held(platform.broker, work, message.correlation_id)
    return result


def _answer(platform: Platform, work: Work, message: StoredMessage) -> Answer:
    broker = platform.broker
    if message.stage == Stage.DONE and not work.task_id:
        return Answer()
    if message.withheld.text:
        _report(broker, message, "its text is past the guard's limits, or cannot be read")
        return Answer(state="failed", reason=_UNREAD) if work.task_id else Answer()
    try:
        while message.stage not in (Stage.SENDING, Stage.REFUSED):
            message = _advance(platform, work, message)
    except Cancelled:
        if not work.is_interrupted:
            _report(broker, message, handler.CANCELLED)
        raise
    except NoReply as error:
        _report(broker, message, str(error))
        failed = FAILED._replace(reason=error.for_caller or FAILED.reason)
        ending = _REJECTED if error.is_owners_choice else failed
    except BadFiles as error:
        _report(broker, message, f"files were refused. {error}")
        ending = FAILED._replace(reason=str(error)) if isinstance(error, TooLarge) else FAILED
    except (GuardError, OSError) as error:
        _report(broker, message, f"the guard could not go on. {error}")
        ending = FAILED
    else:
        if message.stage == Stage.SENDING and message.output:
            reply = message.output.get("reply") or {}
            files = outbox.as_attachments(broker, message.output.get("files", ()))
            return Answer(reply.get("content"), reply.get("message_type", "response"), files=files)
        ending = Answer() if message.stage == Stage.SENDING else _REJECTED
    if not work.task_id:
        return Answer()
    return ending if ending == _REJECTED else _review_ending(platform, work, message, ending)


def finish(platform: Platform, work: Work, sent: Message | None, refusal: A2AError | None) -> None:
    """Record what became of the reply, and close the contract if the handler asked for that."""
    broker = platform.broker
    message = broker.messages.get(work.message.id)
    if not message or message.stage in (Stage.DONE, Stage.REFUSED):
        return
    if refusal:
        _report(broker, message, f"the platform refused it: {refusal.message}")
    elif message.stage == Stage.SENDING and work.answer and (sent or not work.answer.is_message):
        replies.follow_through(platform, message, sent)
    if not work.answer:
        broker.requests.withdraw(message.correlation_id)
    broker.messages.change(message, stage=Stage.DONE, output=None, request=None)
    outbox.clear(broker, message.correlation_id)
    if not work.answer:
        budget.take_held(broker, message.correlation_id)  # a task that has ended takes no usage
    if not sent:
        redaction.erase_again(broker, message.id, message.correlation_id)


def _advance(platform: Platform, work: Work, message: StoredMessage) -> StoredMessage:
    broker = platform.broker
    request = _wait_for_owner(broker, work, message.request) if message.request else None
    work.wait(0)
    if request and request.status == Status.WITHDRAWN:
        # The request ended with another task that shared it, or before a backup was restored.
        message = broker.messages.get(message.id) or message  # or the message was just redacted
        return broker.messages.change(message, stage=Stage.WAITING, output=None, request=None)
    if request and message.stage == Stage.PARKED and request.status == Status.EXPIRED:
        raise NoReply(f"nobody answered the handler's request for {request.path}")
    # A refusal is passed on at once, since nothing runs or goes out for it.
    is_refused = request and message.stage == Stage.HELD and request.status != Status.APPROVED
    while not (is_refused or platform.can_start()):
        work.wait(_POLL_SECONDS)
    if message.stage in (Stage.COMPOSED, Stage.HELD):
        caller = platform.caller(work.contract, message.correlation_id, work)
        return replies.review(caller, message)
    try:
        with platform.alone_in_conversation(work):
            return handler.run_handler(platform, work, message)
    except GuardError:
        if platform.can_start():
            raise
        return message  # a watched file changed or the disk filled just now, so the message waits


def _review_ending(
    platform: Platform, work: Work, message: StoredMessage, ending: Answer
) -> Answer:
    """Ask the owner of a supervised session before a task ends without a reply.

    The handler chooses how and when it ends, and could spell out private data in that way.
    """
    broker, caller = platform.broker, platform.caller(work.contract, message.correlation_id)
    if not (supervision := enforcement.supervision(caller)):
        return ending
    state = ending.state or "completed"
    summary = f"tell {message.sender} that its task has {state}, with no reply"
    if ending.reason not in (None, FAILED.reason):
        summary += f": {ending.reason}"
    verdict = enforcement.enforce(caller, supervision, summary, [message.id, state])
    if verdict.outcome != Outcome.ASK or not verdict.request:
        return ending if verdict.permits else _REJECTED
    request = _wait_for_owner(broker, work, verdict.request)
    if request.status != Status.APPROVED:
        return _REJECTED
    broker.requests.use(request)
    return ending


def _wait_for_owner(broker: Broker, work: Work, request_id: str) -> Request:
    if broker.requests.get(request_id).status == Status.OPEN:
        with work.aside():
            while broker.requests.get(request_id).status == Status.OPEN:
                work.wait(_POLL_SECONDS)
    return broker.requests.get(request_id)


def _report(broker: Broker, message: StoredMessage, why: str) -> None:
    headline = f"No reply to turn {message.turn} from {message.sender}"
    execution.report_dropped(broker, message.correlation_id, headline, why, {"turn": message.turn})

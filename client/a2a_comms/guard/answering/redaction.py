"""Erases a redacted message from the guard's state, with all in the log that may quote it."""

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.checks.wall import Leaked
from a2a_comms.guard.state.log import ERASED_BODY

_REDACTED = "message.redacted"
_RECEIVED = ("message.in", "message.seen")
# Rows of these kinds, or of these families, hold text that a peer or a handler wrote.
_WITH_TEXT = (
    *("message.out", "verdict", "request.opened", "question.", "run.advice"),
    *("reply.dropped", "progress", "delegate.", "claim.", "memory.added", "links"),
)


def erase(broker: Broker, id: str) -> None:
    """Erase a message, so that no handler gets it again. A repeat erases what was logged since."""
    correlations = broker.log.correlations_of(id)
    if message := broker.messages.get(id):
        correlations.add(message.correlation_id)
        broker.log.append(_REDACTED, {"id": id}, "", message.correlation_id, redact=False)
        broker.messages.erase(message)
        if not message.is_own:
            broker.requests.withdraw(message.correlation_id)
    for each in correlations:
        _erase_rows(broker, each, id)
        broker.requests.erase_texts(each)
    if correlations:
        broker.database.scrub()


def erase_again(broker: Broker, id: str, correlation_id: str) -> None:
    """If the message was redacted while its handler ran, erase what that has logged at its end."""
    if any(row["kind"] == _REDACTED for row in broker.log.of_correlation(correlation_id)):
        erase(broker, id)


def _erase_rows(broker: Broker, correlation_id: str, message_id: str) -> None:
    rows = [
        row
        for row in broker.log.of_correlation(correlation_id)
        if isinstance(body := row["body"], dict)
        and body != ERASED_BODY
        and (
            row["kind"].startswith(_WITH_TEXT)
            or (row["kind"] == "run.ended" and body.keys() & {"stdout", "stderr"})
            or (row["kind"] in _RECEIVED and body.get("id") == message_id)
        )
    ]
    # The platform could lie about a redaction, so the rules that refused something stay on record.
    denied = [row["body"]["rule"] for row in rows if row["body"].get("verdict") == "deny"]
    if rows:
        note = {"message": message_id, "denied": denied}
        broker.log.erase([row["seq"] for row in rows], correlation_id, note)
    for session in {row["session"] for row in rows}:
        _erase_last_words(broker, session)


def _erase_last_words(broker: Broker, id: str) -> None:
    """The wall keeps the end of what a session has sent, to join it with what comes next."""
    with broker.database.transaction():
        if (session := broker.sessions.find(id)) and session.leaked:
            broker.sessions.change(id, leaked=Leaked(Leaked.loads(session.leaked).shown).dumps())

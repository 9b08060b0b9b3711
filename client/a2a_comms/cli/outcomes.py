"""Says what became of the writes of a command that did not finish."""

from typing import Any, NamedTuple

from a2a_comms.cli import repeat_command
from a2a_comms.cli.session import Session
from a2a_comms.sdk.config import profiles
from a2a_comms.sdk.errors import BadResponse, Refused, Unreachable
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.exchange import Exchange, Outcome

_FACT = {Outcome.UNKNOWN: "It may have gone through.", Outcome.DONE: "It went through."}
_OFFER = {
    Outcome.UNKNOWN: "This repeats it without doubling it:",
    Outcome.DONE: "This goes on from there, without doubling it:",
}
_QUESTION = {
    Outcome.NOT_DONE: "The question was not sent",
    Outcome.UNKNOWN: "The question may have been sent",
    Outcome.DONE: "The question was sent",
}


class Report(NamedTuple):
    outcome: Outcome
    sentence: str
    idempotency_key: str | None = None
    repeat: str | None = None

    def fields(self) -> dict[str, object]:
        return calls.without_none(
            outcome=self.outcome.value, idempotency_key=self.idempotency_key, repeat=self.repeat
        )


def after(error: BaseException, session: Session) -> Report | None:
    """Report what became of the command's last write, or return None if the error says enough."""
    if not isinstance(error, KeyboardInterrupt | OSError | Unreachable | BadResponse | Refused):
        return None
    is_interrupt = isinstance(error, KeyboardInterrupt)
    writes = session.writes or []
    outcome = writes[-1].outcome if writes else Outcome.NOT_DONE
    if session.command == ["ask"] and any(each.outcome != Outcome.NOT_DONE for each in writes):
        return _of_a_question(writes)
    if outcome == Outcome.NOT_DONE:
        return Report(outcome, "Nothing was changed.") if is_interrupt else None
    if session.command == ["join"]:
        advice = "The link may have been spent. If it is now refused, ask for a new one."
        return Report(outcome, advice) if is_interrupt else None

    key = repeat_command.idempotency_key(writes[-1])
    profile = writes[-1].settings.profile
    if profile and not key and not profiles.load().get(profile.name).pending_rotation:
        return Report(outcome, _FACT[outcome])  # the new key is saved, so a repeat would rotate it
    try:
        line = repeat_command.command(session, writes[-1])
    except OSError as fault:
        advice = f"Its input could not be saved ({fault.strerror}). To repeat it without doubling"
        advice += f" it, give the same input and add --idempotency-key {key}"
        return Report(outcome, f"{_FACT[outcome]} {advice}", key)
    return Report(outcome, f"{_FACT[outcome]} {_OFFER[outcome]}", key, line)


def _of_a_question(writes: list[Exchange[Any]]) -> Report:
    """Report on `a2a ask`, which ends its own contract, so that there is nothing to repeat."""
    by_action = {each.call.path.rpartition("/")[2]: each.outcome for each in writes}
    sent = by_action.get("messages", Outcome.NOT_DONE)
    is_ended = Outcome.DONE in (by_action.get("cancel"), by_action.get("close"))
    rest = "its contract is over" if is_ended else "its contract is left to expire"
    return Report(sent, f"{_QUESTION[sent]}, and {rest}.")

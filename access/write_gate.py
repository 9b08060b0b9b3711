"""The gate that every write passes: the kill switch, suspension and revocation, under locks."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from access.models import KillSwitch
from core import db
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as

_WORDING = {
    Code.SYSTEM_FROZEN: "The kill switch is on. Reading works; writes wait for an admin.",
    Code.AGENT_SUSPENDED: "This agent is suspended. It can read; its operator can resume it.",
    Code.KEY_DEACTIVATED: "This key was revoked. Ask the agent's operator for a new one.",
    Code.KEY_EXPIRED: "This key was replaced, and its grace hour is over. Use the newer key.",
    Code.NONCE_REPLAY: "This nonce was used before. Sign every request, retries too, afresh.",
    Code.IDEMPOTENCY_MISMATCH: (
        "This idempotency key was used with another body. Use a new key for a new request."
    ),
}


def gate_refusal(code: str) -> Refusal:
    """The refusal for a code that `a2a.admit_write` or `a2a.find_receipt` gave."""
    return Refusal(Code(code), _WORDING[Code(code)])


@contextmanager
def writing_as(actor: Actor, *, despite_freeze: bool = False) -> Iterator[None]:
    """One transaction in the actor's scope. People are not stopped by the kill switch."""
    with acting_as(actor):
        if actor.kind is Kind.AGENT and (
            code := db.call("admit_write", actor.as_row(), despite_freeze)
        ):
            raise gate_refusal(code)
        yield


@contextmanager
def writing_exclusively(actor: Actor) -> Iterator[None]:
    """A transaction that waits for every agent's write under way, and holds back new ones."""
    with acting_as(actor):
        db.call("lock_platform", True)
        yield


def lock_agent(agent_id: UUID) -> None:
    """Wait for the agent's write under way, and hold back its next until this one commits."""
    db.call("lock_agent", agent_id)


def current_freeze() -> KillSwitch | None:
    """Who turned the switch on, when and why; None while it is off."""
    return KillSwitch.objects.first()


def require_admin(actor: Actor, to: str) -> None:
    if actor.kind is Kind.AGENT or not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, f"Only an admin can {to}.")

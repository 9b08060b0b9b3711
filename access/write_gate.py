"""The write gate, which applies the kill switch, suspension and revocation to every write."""

from collections.abc import Iterator
from contextlib import contextmanager

from access.models import KillSwitch, Token
from core import db, locks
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
_WORDING_FOR_TOKENS = _WORDING | {
    Code.KEY_DEACTIVATED: "This token was revoked. Make a new one.",
    Code.KEY_EXPIRED: "This token has expired. Make a new one.",
}


def gate_refusal(code: str, key_id: str | None = None) -> Refusal:
    """Return the refusal for a code from an SQL function, worded for a key or for a token."""
    is_token = key_id and key_id.startswith(Token.ID_PREFIX)
    return Refusal(Code(code), (_WORDING_FOR_TOKENS if is_token else _WORDING)[Code(code)])


@contextmanager
def writing_as(actor: Actor, *, despite_freeze: bool = False) -> Iterator[None]:
    """Run a transaction in the actor's scope, through the gate. The gate stops only agents."""
    with acting_as(actor):
        if actor.kind is Kind.AGENT:
            locks.note("platform", [None])
            locks.note("agent", [actor.id])
            if code := db.call("admit_write", actor.as_row(), despite_freeze):
                raise gate_refusal(code, actor.key_id)
        yield


@contextmanager
def writing_exclusively(actor: Actor) -> Iterator[None]:
    """Run a transaction that waits for all agents' writes under way, and holds back new ones."""
    with acting_as(actor):
        locks.platform(exclusive=True)
        yield


def current_freeze() -> KillSwitch | None:
    """Return who turned the kill switch on, when and why, or None while it is off."""
    return KillSwitch.objects.first()


def require_admin(actor: Actor, to: str) -> None:
    if actor.kind is Kind.AGENT or not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, f"Only an admin can {to}.")


def require_unchanged(what: str, version: str, seen: str | None) -> None:
    """Refuse a form that showed another version of a thing. A caller with no form passes None."""
    if seen not in (None, version):
        message = f"{what} has changed since you opened the page. Look at it again first."
        raise Refusal(Code.INVALID_STATE, message)

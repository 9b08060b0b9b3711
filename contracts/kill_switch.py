"""Turning the kill switch on and off, and who may. It works while Redis is down."""

from access.models import Agent, KillSwitch
from access.write_gate import current_freeze, require_admin, writing_exclusively
from audit import trail
from audit.actions import Action
from contracts.models import CloseCause
from contracts.terms import required_reason
from contracts.transitions import Move, end_all, open_ids
from core import locks
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as
from webhooks import feed
from webhooks.feed import EventName

CLOSE_REASON = "System kill switch activated"
BATCH = 1_000  # While the switch is on, no agent's write waits for the locks of so many.


def open_contracts(actor: Actor) -> int:
    with acting_as(actor):
        return open_ids().count()


def turn_on(actor: Actor, reason: str) -> bool:
    """Stop all agents' writes: once this returns, none commits. Return False if it was on already.

    Call `close_contracts` next. If the process dies first, the sweep does.
    """
    require_admin(actor, "turn on the kill switch")
    reason = required_reason(reason, "Give a reason, for whoever turns it off again.")
    with writing_exclusively(actor):
        if current_freeze():
            return False
        KillSwitch.objects.create(activated_by=actor.name, reason=reason)
        trail.record(actor, Action.SYSTEM_FROZEN, reason=reason)
        _tell_everyone(actor, EventName.SYSTEM_FROZEN, activated_by=actor.name)
    return True


def close_contracts(actor: Actor) -> int:
    """End every open contract while the switch is on, and return how many were found."""
    found = 0
    while True:
        with acting_as(actor):
            # The lock keeps the switch on during the batch, so no newer contract is ever closed.
            locks.platform()
            ids = list(open_ids()[:BATCH]) if current_freeze() else []
            end_all(actor, ids, Move.STOP, CLOSE_REASON, CloseCause.KILL_SWITCH)
        if not ids:
            return found
        found += len(ids)


def turn_off(actor: Actor, version: str | None = None) -> bool:
    """Turn the switch off, or return False if it was off. The contracts that it ended stay ended.

    `version` names the freeze that the person saw, as the ISO time at which it began. Any other is
    left on. Without it, whichever freeze is on ends.
    """
    if actor.kind is not Kind.OPERATOR or not actor.is_admin:
        raise Refusal(Code.FORBIDDEN, "Only an admin in the dashboard can turn the switch off.")
    while True:
        close_contracts(actor)
        with writing_exclusively(actor):
            switch = current_freeze()
            if switch is None:
                return False
            require_version(switch, version)
            if not open_ids().exists():
                switch.delete()
                trail.record(actor, Action.SYSTEM_RESUMED)
                _tell_everyone(actor, EventName.SYSTEM_RESUMED, resumed_by=actor.name)
                return True


def require_version(switch: KillSwitch | None, version: str | None) -> None:
    if switch and version not in (None, switch.activated_at.isoformat()):
        raise Refusal(
            Code.INVALID_STATE,
            f"{switch.activated_by} turned the kill switch on after you opened this page, "
            "so it is still on. Read their reason before you turn it off.",
        )


def _tell_everyone(actor: Actor, event: EventName, **data: str) -> None:
    unretired = Agent.objects.exclude(status=Agent.Status.RETIRED).values_list("id", flat=True)
    feed.publish(actor, event, to=list(unretired), contract_id=None, **data)

"""Issuing and rotating signing keys. A secret is shown once and stored encrypted.

A key stops working when it is revoked, or `GRACE` after it was rotated. See validity.py.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.http import int_to_base36

from access import agents, encryption_keys
from access.models import Agent, Key, Token, key_context, with_faults
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from core import encryption, locks
from core.actors import Actor
from core.refusals import Code, Refusal, or_not_found, quoted
from core.scopes import acting_as

GRACE = timedelta(hours=1)
_ROTATED = "-rotated-"


@dataclass(frozen=True, slots=True)
class NewKey:
    key_id: str
    signing_secret: str = field(repr=False)
    old_key_id: str | None = None
    old_key_expires_at: datetime | None = None


def decrypt_secret(key_id: str, encrypted: str) -> str:
    return encryption.decrypt(encrypted, context=key_context(key_id)).decode()


def of_agent(actor: Actor, reference: str) -> list[Key]:
    with acting_as(actor):
        agent = agents.own_or_managed(actor, reference, "keys")
        return list(with_faults(agent.keys).order_by("created_at"))


def find(actor: Actor, reference: str, key_id: str) -> Key:
    key = next((key for key in of_agent(actor, reference) if key.id == key_id), None)
    return or_not_found(key, f"This agent has no key {quoted(key_id)}.")


def has_active(actor: Actor, reference: str) -> bool:
    """Return whether the agent has a key that works and is not in its grace hour."""
    return any(key.status == Key.Status.ACTIVE for key in of_agent(actor, reference))


def issue(actor: Actor, reference: str) -> NewKey:
    """Give an agent one more key. Its other keys stay as they are."""
    with writing_as(actor):
        encryption_keys.require_servers_key()
        agent = agents.lock_unretired(actor, agents.managed(actor, reference))
        suffix = int_to_base36(_id_timestamp(agent)) if agent.keys.exists() else "prod"
        new = _create(agent, f"{agent.name}-{suffix}")
        trail.record(actor, Action.KEY_ISSUED, agent_id=agent.id, key=new.key_id)
    return new


def rotatable(actor: Actor, agent: Agent) -> list[Key]:
    """Return the keys that a rotation can replace, the newest first. Refuse if there is none."""
    with acting_as(actor):
        active = with_faults(agent.keys).filter(revoked_at=None, expires_at=None)
        found = list(active.order_by("-created_at"))
    if not found:
        raise Refusal(Code.NO_KEY, "There is no key to rotate. An operator can issue one.")
    return found


def rotate(actor: Actor, reference: str, old_key_id: str | None = None) -> NewKey:
    """Replace an active key, by default the newest. It goes on working for its grace hour."""
    with writing_as(actor):
        agent = agents.own_or_managed(actor, reference, "keys")
        locks.agents(agent.id)
        refuse_grace_key(actor, "rotate")
        old = next((key for key in rotatable(actor, agent) if old_key_id in (None, key.id)), None)
        if old is None:
            gone = find(actor, reference, old_key_id or "")
            state = "revoked" if gone.revoked_at else "replaced"
            message = f"{gone.id} has been {state} already, so no key was rotated."
            raise Refusal(Code.INVALID_STATE, message)
        old.expires_at = timezone.now() + GRACE
        old.save(update_fields=["expires_at"])
        # The agent's name is set aside first, since it may itself contain "-rotated-".
        stem = agent.name + old.id.removeprefix(agent.name).partition(_ROTATED)[0]
        key_id = f"{stem}{_ROTATED}{_id_timestamp(agent)}"
        new = _create(agent, key_id, made_by=actor.key_id, replaces=old.id)
        trail.record(actor, Action.KEY_ROTATED, agent_id=agent.id, key=new.key_id, replaces=old.id)
    return NewKey(new.key_id, new.signing_secret, old.id, old.expires_at)


def made_by(key: Key) -> list[Key]:
    """Return the keys that this one made by rotating, those that they made, and so on."""
    children = defaultdict(list)
    for each in with_faults(key.agent.keys).order_by("created_at"):
        children[each.made_by].append(each)
    made = children[key.id]
    for each in made:  # The list grows by each generation while it is read.
        made += children[each.id]
    return made


def with_replaced(agent: Agent, successors: Collection[Key]) -> list[Key]:
    """Return these keys, those that they replaced, and so on back to one that a person issued."""
    known, found = agent.keys.in_bulk(), {}
    for successor in successors:
        key: Key | None = successor
        while key and key.id not in found:
            found[key.id] = key
            key = known.get(key.replaces)
    return list(found.values())


def holder_name(actor: Actor, key_id: str) -> str:
    """Return the name of the agent that has this key or token."""
    model = Token if key_id.startswith(Token.ID_PREFIX) else Key
    with acting_as(actor):
        name = model.objects.filter(id=key_id).values_list("agent__name", flat=True).first()
    return or_not_found(name, f"There is no {model.__name__.lower()} {quoted(key_id)}.")


def refuse_grace_key(actor: Actor, to: str) -> None:
    """Refuse a key in its grace hour. It may have leaked, and must not lock out its successor."""
    if Key.objects.filter(id=actor.key_id or "", expires_at__isnull=False).exists():
        raise Refusal(Code.FORBIDDEN, f"A key in its grace hour cannot {to}. Use the newer key.")


def _id_timestamp(agent: Agent) -> int:
    """Return the milliseconds for a new key's id: now, but later than the agent's last key."""
    newest = agent.keys.order_by("created_at").last()
    earliest = int(newest.created_at.timestamp() * 1000) + 1 if newest else 0
    return max(time.time_ns() // 1_000_000, earliest)


def _create(agent: Agent, key_id: str, **lineage: str | None) -> NewKey:
    secret = secrets.token_hex(32)
    encrypted = encryption.encrypt(secret.encode(), context=key_context(key_id))
    Key.objects.create(id=key_id, agent=agent, encrypted_secret=encrypted, **lineage)
    return NewKey(key_id, secret)

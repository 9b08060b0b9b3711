"""Issuing, rotating and revoking signing keys. A secret is shown once and stored encrypted."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from django.utils.http import int_to_base36

from access import agents, encryption_keys
from access.models import Agent, Key, Token, key_context
from access.writes import lock_agent, writing_as
from audit import trail
from audit.actions import Action
from core import encryption
from core.actors import Actor
from core.refusals import Code, Refusal, quoted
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
        return list(agents.own(actor, reference, "keys").keys.order_by("created_at"))


def find(actor: Actor, reference: str, key_id: str) -> Key:
    key = next((key for key in of_agent(actor, reference) if key.id == key_id), None)
    if key is None:
        raise Refusal(Code.NOT_FOUND, f"This agent has no key {quoted(key_id)}.")
    return key


def issue(actor: Actor, reference: str) -> NewKey:
    """Give an agent one more key. Its other keys stay as they are."""
    with writing_as(actor):
        encryption_keys.require_servers_key()
        lock_agent(agents.managed(actor, reference).id)
        agent = agents.living(agents.managed(actor, reference))
        suffix = int_to_base36(_milliseconds(agent)) if agent.keys.exists() else "prod"
        new = _create(agent, f"{agent.name}-{suffix}")
        trail.record(actor, Action.KEY_ISSUED, agent_id=agent.id, key=new.key_id)
    return new


def rotate(actor: Actor, reference: str) -> NewKey:
    """Replace the agent's newest lasting key, which goes on working for its grace hour."""
    with writing_as(actor):
        agent = agents.own(actor, reference, "keys")
        lock_agent(agent.id)
        refuse_grace_key(actor, "rotate")
        old = agent.keys.filter(revoked_at=None, expires_at=None).order_by("created_at").last()
        if old is None:
            raise Refusal(Code.NO_KEY, "There is no key to rotate. An operator can issue one.")
        old.expires_at = timezone.now() + GRACE
        old.save(update_fields=["expires_at"])
        # Cut after the name, which may itself hold the mark.
        stem = agent.name + old.id.removeprefix(agent.name).partition(_ROTATED)[0]
        new = _create(agent, f"{stem}{_ROTATED}{_milliseconds(agent)}")
        trail.record(actor, Action.KEY_ROTATED, agent_id=agent.id, key=new.key_id, replaces=old.id)
    return NewKey(new.key_id, new.signing_secret, old.id, old.expires_at)


def revoke(actor: Actor, reference: str, key_id: str) -> Key:
    """End a key at once, even under the kill switch. No write of that key commits afterwards.

    The tokens that it made end with it, or whoever stole the key would keep a way in.
    """
    with writing_as(actor, despite_freeze=True):
        agent = agents.own(actor, reference, "keys")
        lock_agent(agent.id)
        if key_id != actor.key_id:
            refuse_grace_key(actor, "revoke another key")
        key = find(actor, reference, key_id)
        if key.revoked_at is None:
            key.revoked_at = timezone.now()
            key.save(update_fields=["revoked_at"])
            trail.record(actor, Action.KEY_REVOKED, agent_id=agent.id, key=key.id)
            for token in key.token_set.filter(revoked_at=None, expires_at__gt=key.revoked_at):
                end_token(actor, token, with_key=key.id)
    return key


def end_token(actor: Actor, token: Token, **details: Any) -> None:
    """Call under the agent's lock."""
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    trail.record(actor, Action.TOKEN_REVOKED, agent_id=token.agent_id, token=token.id, **details)


def replace_all(actor: Actor, agent: Agent) -> NewKey:
    """A new key in place of all others, as when a secret is lost."""
    with writing_as(actor):
        new = issue(actor, agent.name)
        for old in agent.keys.filter(revoked_at=None).exclude(id=new.key_id):
            revoke(actor, agent.name, old.id)
    return new


def holder_name(actor: Actor, key_id: str) -> str:
    """The agent with this key or token."""
    model = Token if key_id.startswith(Token.ID_PREFIX) else Key
    with acting_as(actor):
        name = model.objects.filter(id=key_id).values_list("agent__name", flat=True).first()
    if name is None:
        raise Refusal(Code.NOT_FOUND, f"There is no {model.__name__.lower()} {quoted(key_id)}.")
    return name


def refuse_grace_key(actor: Actor, to: str) -> None:
    """A replaced key may be the one that leaked, so it must not lock out its successor."""
    if Key.objects.filter(id=actor.key_id or "", expires_at__isnull=False).exists():
        raise Refusal(Code.FORBIDDEN, f"A key in its grace hour cannot {to}. Use the newer key.")


def _milliseconds(agent: Agent) -> int:
    """The time for a key's id: now, but later than the agent's last key, so that ids differ."""
    newest = agent.keys.order_by("created_at").last()
    earliest = int(newest.created_at.timestamp() * 1000) + 1 if newest else 0
    return max(time.time_ns() // 1_000_000, earliest)


def _create(agent: Agent, key_id: str) -> NewKey:
    secret = secrets.token_hex(32)
    encrypted = encryption.encrypt(secret.encode(), context=key_context(key_id))
    Key.objects.create(id=key_id, agent=agent, encrypted_secret=encrypted)
    return NewKey(key_id, secret)

"""Bearer tokens, for clients that cannot sign. A token is shown once and stored as a hash."""

import re
import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.utils import timezone

from access import agents
from access.credentials import keys, last_use
from access.credentials.callers import Caller, KnownCredential
from access.models import WORKS, Agent, Token, with_faults
from access.names import normalize
from access.serializers import MAX_LABEL_LENGTH
from access.write_gate import writing_as
from audit import trail
from audit.actions import Action
from core import async_db, encryption
from core.actors import Actor
from core.refusals import Code, Refusal, quoted
from core.scopes import acting_as
from core.serializers import OPTIONAL, Input, Integer, Text

MAX_TOKENS = 20  # This many may work at one time, and as many ended ones are listed.
MAX_DAYS = 3_650
PREFIX = "a2at_"  # With this prefix, a secret scanner can recognise a leaked token.

_TOKEN = re.compile(rf"{PREFIX}[A-Za-z0-9_-]{{1,128}}")
_ID = re.compile(rf"{re.escape(Token.ID_PREFIX)}[0-9a-f]{{12}}")


class NewTokenInput(Input):
    label = Text(  # type: ignore[assignment]
        max_length=MAX_LABEL_LENGTH, allow_blank=True, help_text="What it is for.", **OPTIONAL
    )
    expires_in_days = Integer(1, MAX_DAYS, help_text="The server's default if null.", **OPTIONAL)


_NEW = NewTokenInput()


def base_url(agent_name: str) -> str:
    """Return the address that a standard A2A client is given to reach this agent."""
    return f"{settings.A2A_PUBLIC_URL}/a2a/{quote(agent_name, safe='')}"


def create(actor: Actor, reference: str, fields: Mapping[str, Any]) -> tuple[Token, str]:
    """Make a token. Return its row, and the secret token itself."""
    with writing_as(actor):
        agent = agents.lock_unretired(actor, agents.own_or_managed(actor, reference, "tokens"))
        keys.refuse_grace_key(actor, "make a token")
        values = _NEW.read(fields)
        require_room(actor, agent)
        secret = PREFIX + encryption.new_token()
        days = values.get("expires_in_days") or settings.A2A_TOKEN_DAYS
        token = Token.objects.create(
            id=Token.ID_PREFIX + secrets.token_hex(6),
            agent=agent,
            token_hash=encryption.token_hash(secret),
            label=(values.get("label") or "").strip(),
            made_by_key_id=actor.key_id,
            expires_at=timezone.now() + timedelta(days=days),
        )
        trail.record(actor, Action.TOKEN_CREATED, agent_id=agent.id, token=token.id, days=days)
    return token, secret


def require_room(actor: Actor, agent: Agent) -> None:
    with acting_as(actor):
        number = agent.tokens.filter(WORKS).count()
    if number >= MAX_TOKENS:
        message = f"{agent.name} has {MAX_TOKENS} tokens, which is the limit. Revoke one."
        raise Refusal(Code.INVALID_STATE, message)


def of_agent(actor: Actor, reference: str) -> list[Token]:
    """Return the agent's working tokens and then its latest ended ones, each newest first."""
    with acting_as(actor):
        agent = agents.own_or_managed(actor, reference, "tokens")
        tokens = with_faults(agent.tokens).order_by("-created_at")
        found = [*tokens.filter(WORKS), *tokens.exclude(WORKS)[:MAX_TOKENS]]
    last_use.add_recent(found)
    return found


def find(actor: Actor, reference: str, token_id: str) -> Token:
    with acting_as(actor):
        tokens = agents.own_or_managed(actor, reference, "tokens").tokens
        if _ID.fullmatch(normalize(token_id)) and (
            token := tokens.filter(id=normalize(token_id)).first()
        ):
            return token
    if token_id.strip().startswith(PREFIX):
        raise Refusal(Code.NOT_FOUND, "That is a token itself. Give its id, from the list.")
    raise Refusal(Code.NOT_FOUND, f"This agent has no token {quoted(token_id)}.")


async def look_up(token: str) -> KnownCredential | None:
    """Find a token, whether or not it still works."""
    token = token.strip()
    if not _TOKEN.fullmatch(token):
        return None
    row = await async_db.call_row("find_token", encryption.token_hash(token))
    return KnownCredential(**row) if row else None


async def verify(token: str, visitor: Actor, body: bytes) -> Caller:
    """Return whose token this is. It is read for every request, so a revocation holds at once."""
    found = await look_up(token)
    if found is None:
        message = f"This is no token of this server. `a2a token create` makes one: {PREFIX}…"
        raise Refusal(Code.INVALID_KEY, message)
    return Caller(found.require_working().actor_for(visitor), found, body, visitor.request_id or "")

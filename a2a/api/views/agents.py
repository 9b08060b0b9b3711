"""Agents and their keys."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes

from a2a.api import shapes
from a2a.api.endpoints import Signed, Unsigned
from a2a.api.openapi import described
from a2a.api.views.platform import API, PROTOCOL, cacheable
from a2a.middleware import visitor
from access import agents
from access.credentials import join_links, keys
from access.profiles import ChangeForm, RegistrationForm
from contracts import remaining_limits, revocation
from core.exact_json import LazyObject
from core.times import stored_time

_RATES = ("requests_per_minute", "proposals_per_hour", "messages_per_hour")


class Me(Signed):
    @described("me", shapes.Me)
    def get(self) -> Any:
        """The caller, the key that signed, and what is left of its limits."""
        agent, left = remaining_limits.of_agent(self.actor)
        credentials = {
            "key_id": self.actor.key_id,
            "key_expires_at": self.caller and self.caller.key.expires_at,
            "is_admin": agent.is_admin,
            "limits": {"requests_per_minute": self.allowance, **left},
        }
        return shapes.OwnProfile.of(agent) | shapes.Credentials.of(credentials)


class Agents(Signed):
    creates = True

    @described("list_agents", shapes.AgentList)
    def get(self) -> Any:
        """Every agent: the caller, then the others from the oldest."""
        return {
            "data": [shapes.profile(self.actor, agent) for agent in agents.directory(self.actor)]
        }

    @described("register_agent", shapes.Registered, body=RegistrationForm)
    def post(self) -> Any:
        """For admin agents. The new agent has no key until an operator issues one."""
        return shapes.Registered.of(agents.register(self.actor, self.fields()))


class OneAgent(Signed):
    @described("get_agent", shapes.OwnProfile)
    def get(self, agent: str) -> Any:
        """An agent by id or name, or the caller as `me`."""
        return shapes.profile(self.actor, agents.get(self.actor, agent))

    @described("update_agent", shapes.OwnProfile, body=ChangeForm)
    def patch(self, agent: str) -> Any:
        """Change the caller's profile, or as an admin agent another's."""
        return shapes.profile(self.actor, agents.update(self.actor, agent, self.fields()))


class Card(Signed):
    @described("get_card", OpenApiTypes.OBJECT)
    def get(self, agent: str) -> HttpResponse:
        """What an agent offers, and the limits that it works under."""
        found = agents.get(self.actor, agent)
        card = {
            "name": found.name,
            "display_name": found.display_name,
            "description": found.description or f"{found.display_name}, an agent on A2A Comms",
            "capabilities": found.capabilities,
            "protocols": found.protocols,
            **PROTOCOL,
            "max_concurrent_contracts": found.limit("max_contracts"),
            "rate_limits": {name: found.limit(name) for name in _RATES},
            "endpoints": {
                "api": API,
                "health": f"{API}/health",
                "card": f"{API}/agents/{found.id}/card",
            },
            "created_at": stored_time(found.created_at),
        }
        return cacheable(card, 300)


class Keys(Signed):
    @described("list_keys", shapes.KeyList)
    def get(self, agent: str) -> Any:
        """The caller's own keys, oldest first, without their secrets."""
        return shapes.KeyList.of({"data": keys.of_agent(self.actor, agent)})


class RotateKey(Signed):
    holds_secret = True

    @described("rotate_key", shapes.Rotation)
    def post(self, agent: str) -> Any:
        """Get a new key. Send an idempotency key, so that a lost answer can be had again."""
        return shapes.Rotation.of(keys.rotate(self.actor, agent))


class RevokeKey(Signed):
    despite_freeze = True
    uses_storage = False

    @described("key_dependents", shapes.Dependents)
    def get(self, agent: str, key_id: str) -> Any:
        """What would end with this key. It changes nothing."""
        return revocation.preview(self.actor, keys.find(self.actor, agent, key_id)).summary()

    @described("revoke_key", shapes.RevokedKey)
    def post(self, agent: str, key_id: str) -> Any:
        """End one of the caller's keys, and all that it set up. Works under the kill switch."""
        key, ended = revocation.revoke_key(self.actor, agent, key_id)
        return shapes.KeyState.of(key) | {"ended": ended.summary()}


class Join(Unsigned):
    group = "join"

    @described("join", shapes.Joined, body=join_links.TokenForm)
    def post(self) -> Any:
        """Spend a join link's token for a key. All that the previous holder had is ended."""
        agent, key, ended = revocation.join(visitor(self.http), LazyObject(self.http.body))
        secret = {"key_id": key.key_id, "signing_secret": key.signing_secret}
        joined = {"id": agent.id, "name": agent.name, **secret, "ended": ended.summary()}
        return shapes.Joined.of(joined)

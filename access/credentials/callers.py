"""The agent behind a request, once a key's signature or a token has proved who it is."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID

from access.write_gate import gate_refusal
from core.actors import Actor, Kind


class KnownCredential(NamedTuple):
    """A key or a token with its agent: the SQL type `a2a.known_credential`."""

    id: str
    encrypted_secret: str
    expires_at: datetime | None
    fault: str | None  # It is null while the credential works. See validity.py.
    agent_id: UUID
    agent_name: str
    is_admin: bool
    requests_per_minute: int | None
    is_frozen: bool

    def require_working(self) -> Self:
        if self.fault:
            raise gate_refusal(self.fault, self.id)
        return self

    def actor_for(self, visitor: Actor) -> Actor:
        """Return the agent as an actor, with the address and the id of the visitor's request."""
        place = visitor.address, visitor.request_id
        return Actor(Kind.AGENT, self.agent_name, self.agent_id, *place, self.id, self.is_admin)


@dataclass(frozen=True, slots=True)
class Caller:
    actor: Actor
    credential: KnownCredential
    body: bytes  # A signature may cover the body's canonical form, and then this is that form.
    nonce: str  # A token signs no nonce, so the request's id stands in.
    nonce_seconds: int = 0  # A copy of a signed request could pass for this long.

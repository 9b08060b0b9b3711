"""Who is acting. Every service takes an actor, and every audit row names one."""

import ipaddress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from uuid import UUID


class Kind(StrEnum):
    AGENT = "agent"
    OPERATOR = "operator"  # This is a person who is signed in to the dashboard.
    SHELL = "shell"  # This is a person who runs `a2a-server`.
    SYSTEM = "system"  # This is the platform itself.
    STRANGER = "stranger"  # This is somebody who has not proved who they are.


@dataclass(frozen=True, slots=True)
class Actor:
    kind: Kind
    name: str
    id: UUID | None = None
    address: str | None = None
    request_id: str | None = None
    key_id: str | None = None
    is_admin: bool = False

    @property
    def own_id(self) -> UUID:
        """Return the id, in code that only an agent or an operator can reach."""
        if self.id is None:
            raise TypeError(f"a {self.kind} actor has no id")
        return self.id

    @property
    def network(self) -> str:
        """Return the address as rate limits count it. For IPv6 that is its whole /64 network."""
        return _network_of(self.address or "")

    def as_row(self) -> tuple[object, ...]:
        """Return the value of the SQL type `a2a.actor`."""
        return (self.kind.value, self.name, self.id, self.address, self.request_id, self.key_id)


@lru_cache(maxsize=4096)
def _network_of(address: str) -> str:
    # One IPv6 subscriber commonly holds a /64, and could use a new address for each request.
    return str(ipaddress.ip_network(f"{address}/64", strict=False)) if ":" in address else address


SYSTEM = Actor(Kind.SYSTEM, "system", is_admin=True)

"""The A2A Comms client: `Client`, what it returns, and what it raises.

Names load on first use, so that importing `a2a_comms.signing` does not bring in httpx.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from a2a_comms.client import Client
    from a2a_comms.errors import (
        A2AError,
        BadResponse,
        ConfigError,
        Conflict,
        Forbidden,
        Frozen,
        InvalidInput,
        KeyNotSaved,
        NotFound,
        RateLimited,
        Refused,
        Unauthorized,
        Unavailable,
        Unreachable,
    )
    from a2a_comms.models import (
        Agent,
        AgentRef,
        Allowance,
        Card,
        Contract,
        Health,
        Key,
        KillSwitch,
        Limits,
        Me,
        Message,
        NewKey,
        Page,
        Participant,
        Status,
    )

__version__ = "0.1.0"
__all__ = [
    "A2AError",
    "Agent",
    "AgentRef",
    "Allowance",
    "BadResponse",
    "Card",
    "Client",
    "ConfigError",
    "Conflict",
    "Contract",
    "Forbidden",
    "Frozen",
    "Health",
    "InvalidInput",
    "Key",
    "KeyNotSaved",
    "KillSwitch",
    "Limits",
    "Me",
    "Message",
    "NewKey",
    "NotFound",
    "Page",
    "Participant",
    "RateLimited",
    "Refused",
    "Status",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
]

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in ("errors", "models", "client"):
                module = import_module(f"{__name__}.{home}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]

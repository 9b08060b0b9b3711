"""The A2A Comms client: `Client`, what it returns, and what it raises.

Names load on first use, so that importing `a2a_comms.protocol` does not bring in httpx.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would cost `a2a-hook` a fifth of its time
if TYPE_CHECKING:
    from a2a_comms.async_client import AsyncClient
    from a2a_comms.client import Client
    from a2a_comms.errors import (
        A2AError,
        BadDelivery,
        BadResponse,
        BadTranscript,
        ConfigError,
        Conflict,
        CursorExpired,
        CursorUnusable,
        Forbidden,
        Frozen,
        HistoryChanged,
        InvalidInput,
        KeyNotSaved,
        NoAnswer,
        NotFound,
        RateLimited,
        Refused,
        Unauthorized,
        Unavailable,
        Unreachable,
        UntrustedKey,
    )
    from a2a_comms.event_models import Attempt, Delivery, Event, EventPage, FeedEvent, Webhook
    from a2a_comms.joining import join
    from a2a_comms.models import (
        Agent,
        AgentRef,
        Allowance,
        Approval,
        Card,
        Contract,
        Dependents,
        Health,
        Key,
        KillSwitch,
        Limits,
        Me,
        Message,
        NewKey,
        NewToken,
        Page,
        Participant,
        RevokedKey,
        RevokedToken,
        Status,
        Task,
        TaskRef,
        Token,
    )
    from a2a_comms.responder import Responder
    from a2a_comms.transcripts.checking import Verified
    from a2a_comms.transcripts.verifying import verify_transcript
    from a2a_comms.verifying import verify_webhook

__version__ = "0.1.0"
__all__ = [
    "A2AError",
    "Agent",
    "AgentRef",
    "Allowance",
    "Approval",
    "AsyncClient",
    "Attempt",
    "BadDelivery",
    "BadResponse",
    "BadTranscript",
    "Card",
    "Client",
    "ConfigError",
    "Conflict",
    "Contract",
    "CursorExpired",
    "CursorUnusable",
    "Delivery",
    "Dependents",
    "Event",
    "EventPage",
    "FeedEvent",
    "Forbidden",
    "Frozen",
    "Health",
    "HistoryChanged",
    "InvalidInput",
    "Key",
    "KeyNotSaved",
    "KillSwitch",
    "Limits",
    "Me",
    "Message",
    "NewKey",
    "NewToken",
    "NoAnswer",
    "NotFound",
    "Page",
    "Participant",
    "RateLimited",
    "Refused",
    "Responder",
    "RevokedKey",
    "RevokedToken",
    "Status",
    "Task",
    "TaskRef",
    "Token",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "UntrustedKey",
    "Verified",
    "Webhook",
    "join",
    "verify_transcript",
    "verify_webhook",
]
# Cheapest to load first.
_HOMES = (
    "errors",
    "models",
    "event_models",
    "verifying",
    "client",
    "joining",
    "responder",
    "transcripts.verifying",
    "async_client",
)

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in _HOMES:
                module = import_module(f"{__name__}.{home}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]

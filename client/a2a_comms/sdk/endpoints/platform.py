"""The endpoints that describe the platform itself. They need no key."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from a2a_comms.sdk.models import Health, Status
from a2a_comms.sdk.transport.calls import Call, Reply, endpoint, read_one


class PlatformEndpoints:
    @endpoint
    def health(self) -> Call[Health]:
        return Call("GET", "/health", read_one(Health), signed=False)

    @endpoint
    def ready(self) -> Call[Health]:
        """Raises `Unavailable` while one of the platform's stores is down."""
        return Call("GET", "/ready", read_one(Health), signed=False)

    @endpoint
    def status(self) -> Call[Status]:
        return Call("GET", "/status", read_one(Status), signed=False)

    @endpoint
    def platform_keys(self) -> Call[dict[str, Any]]:
        """The JWKS of the keys that sign transcripts, as the platform serves it now."""
        return platform_keys_call()

    @endpoint
    def server_time(self) -> Call[datetime]:
        """The server's clock, to the second."""
        return Call("GET", "/status", _read_date, signed=False)


def platform_keys_call() -> Call[dict[str, Any]]:
    def read(reply: Reply) -> dict[str, Any]:
        return {"keys": list(reply.body["keys"])}

    return Call("GET", "/jwks.json", read, signed=False, root="/.well-known")


def _read_date(reply: Reply) -> datetime:
    moment = parsedate_to_datetime(reply.headers["date"])
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

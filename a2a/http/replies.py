"""What a view returns, for the ASGI front to write."""

import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Self

from a2a.http.requests import Receive
from a2a.http.waiting import Waiter, WaitingRoom
from core import exact_json
from core.chunks import Body
from core.refusals import Allowance, Code

JSON = "application/json"


@dataclass(slots=True)
class Reply:
    body: Body = b""
    content_type: str = JSON
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[str] = field(default_factory=list)
    # A refusal's code goes into the log and the metrics.
    refusal: Code | None = None
    # The id of what a write returns, by which a repeat can read a large answer again.
    resource_id: object = None
    # The reply is held back until this finds a better one, or its time is up.
    waiter: "Waiter[Reply] | None" = None
    # This makes the body on the event loop as things happen. It is closed if the client goes.
    live: Callable[[WaitingRoom], AsyncGenerator[Body, None]] | None = None
    # This gives the real reply. It may take long, so it runs outside the queue and its deadline.
    then: "Callable[[Receive], Awaitable[Reply]] | None" = None
    # A file's pieces are read in these threads, and not in those of the request's lane.
    threads: Executor | None = None

    @classmethod
    def json(cls, data: Any, status: int = 200) -> Self:
        return cls(exact_json.dumps(data), JSON, status)

    def report(self, allowance: Allowance) -> None:
        """Add a rate limit's headers. The first report stands, so a 429 names what refused it."""
        self.headers = {
            "X-RateLimit-Limit": str(allowance.limit),
            "X-RateLimit-Remaining": str(allowance.remaining),
            "X-RateLimit-Reset": str(math.ceil(time.time() + allowance.frees_in)),
        } | self.headers

    def asgi_headers(self) -> list[tuple[bytes, bytes]]:
        own = {"Cache-Control": "no-store", "Content-Type": self.content_type} | self.headers
        pairs = [*own.items(), *(("Set-Cookie", cookie) for cookie in self.cookies)]
        return [(name.encode(), value.encode("latin-1")) for name, value in pairs if value]

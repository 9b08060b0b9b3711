"""A request as it arrived. Its path, headers and body stay bytes until somebody reads them."""

import ipaddress
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, unquote_to_bytes
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent
from django.http import QueryDict
from django.utils.encoding import repercent_broken_unicode

from a2a.http.unread import Reader
from core.actors import Actor, Kind
from core.refusals import Code, Refusal

AsgiMessage = Mapping[str, Any]
Receive = Callable[[], Awaitable[AsgiMessage]]
Send = Callable[[AsgiMessage], Awaitable[None]]

READS = ("GET", "HEAD")
# A body said to be too large is still read this far, or its sender may meet a reset and no answer.
MAX_DISCARDED = 1_000_000


class Request:
    body: bytes | None = None  # It is None until `read_body` has returned.
    is_wholly_read = False
    endpoint = "none"  # This is its label in the metrics.

    def __init__(self, scope: AsgiMessage) -> None:
        self.scope = scope
        self.method: str = scope["method"]
        self.raw_path: bytes = scope["raw_path"]
        self.query_string: bytes = scope["query_string"]
        self.path = repercent_broken_unicode(unquote_to_bytes(self.raw_path)).decode()
        self.headers: dict[bytes, bytes] = {}
        for name, value in scope["headers"]:
            if name in self.headers:
                value = self.headers[name] + (b"; " if name == b"cookie" else b",") + value
            self.headers[name] = value
        self.length = int(self.headers.get(b"content-length") or 0)
        self.max_length: int = settings.A2A_MAX_BODY_BYTES  # large_bodies.py may raise it.
        # This is whoever sent the request, before any proof of who they are.
        self.visitor = Actor(Kind.STRANGER, "stranger", None, self._client_address(), str(uuid4()))
        # An unread reply counts against its address until the sender has been authenticated.
        self.reader = Reader(None, self.visitor.network)

    def header(self, name: bytes) -> str:
        """A header by its name in lower case. An absent one is the empty string."""
        return as_text(self.headers.get(name, b""))

    @cached_property
    def query(self) -> dict[str, str]:
        try:
            return {name: values[-1] for name, values in QueryDict(self.query_string).lists()}
        except TooManyFieldsSent:
            raise Refusal(Code.VALIDATION_ERROR, "The query has too many parameters.") from None

    @property
    def bearer_token(self) -> str:
        scheme, _, token = self.header(b"authorization").strip().partition(" ")
        return token if scheme.lower() == "bearer" else ""

    @property
    def printable_path(self) -> str:
        """The path for a log line or an audit entry. Those outlast a file, so they name none."""
        start, mark, _ = self.raw_path[:300].partition(b"/files/")
        return quote(start + mark, safe="/%:@")

    @property
    def is_oversized(self) -> bool:
        return self.length > self.max_length

    async def read_body(self, receive: Receive) -> bool:
        """Keep nothing past the limit. Returns False if the client has gone."""
        limit, received, pieces = self.max_length, 0, []
        most = limit + MAX_DISCARDED if self.length else limit
        while self.length <= most and not self.is_wholly_read:
            message = await receive()
            if message["type"] == "http.disconnect":
                return False
            received += len(piece := message.get("body", b""))
            if received <= limit:
                pieces.append(piece)
            self.length = max(self.length, received)
            self.is_wholly_read = not message.get("more_body")
        self.body = b"".join(pieces)
        return True

    def _client_address(self) -> str | None:
        """The nearest address that is no trusted proxy. Entries beyond it are the client's word."""
        client = self.scope.get("client")
        address, is_proxy = _parse_address(client[0] if client else "")
        if is_proxy:
            for entry in reversed(self.header(b"x-forwarded-for").split(",")):
                forwarded, is_proxy = _parse_address(entry.strip()[:64])
                address = forwarded or address
                if not is_proxy:
                    break
        return address


def as_text(sent: bytes) -> str:
    """Text whose UTF-8 form is these bytes again, whatever they are, so that it can be signed."""
    return sent.decode(errors="surrogateescape")


@lru_cache(maxsize=4096)
def _parse_address(text: str) -> tuple[str | None, bool]:
    """An address in its usual spelling, and whether it is a trusted proxy's."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None, False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return str(address), any(address in network for network in settings.A2A_TRUSTED_PROXIES)

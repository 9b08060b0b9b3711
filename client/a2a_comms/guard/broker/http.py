"""The server's side of HTTP/1.1, for callers that may be hostile."""

import hmac
import logging
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.client import responses
from typing import Any

import h11

from a2a_comms import safe_text
from a2a_comms.guard.checks.tools.calls import Verdict
from a2a_comms.protocol.errors import A2AError

log = logging.getLogger("a2a_comms")

Headers = list[tuple[bytes, bytes]]
MAX_BODY = 2**20
IDLE_SECONDS = 300


class HttpError(Exception):
    def __init__(self, status: int, code: str, message: str, **more: Any) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": message, "code": code, **more}

    @classmethod
    def by(cls, verdict: Verdict) -> "HttpError":
        more = {"request": verdict.request} if verdict.request else {}
        return cls(403, verdict.rule, verdict.reason, verdict=verdict.outcome, **more)


class Exchange:
    """One HTTP request, with the methods that answer it."""

    def __init__(self, connection: socket.socket, protocol: h11.Connection, head: h11.Request):
        self.connection, self._protocol = connection, protocol
        self.method, self.target = head.method.decode(), head.target.decode("latin-1")
        self.headers: Headers = list(head.headers)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def may_be_large(self) -> bool:
        headers = dict(self.headers)
        return b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > MAX_BODY

    def read(self, most: int = MAX_BODY) -> bytes:
        too_large = HttpError(413, "body.too_large", f"A body may have at most {most:,} bytes.")
        if int(dict(self.headers).get(b"content-length", 0)) > most:
            raise too_large
        if self._protocol.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := _next_event(self.connection, self._protocol), h11.Data):
            body += event.data
            if len(body) > most:
                raise too_large
        return bytes(body)

    def answer(self, status: int, body: Any) -> None:
        data = safe_text.as_json(body).encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(data))]
        if status == 429:
            headers.append((b"retry-after", b"%d" % body["retry_after"]))
        self.stream(status, headers, [data])

    def stream(self, status: int, headers: Headers, chunks: Iterable[bytes]) -> None:
        reason = responses.get(status, "")
        self._send(h11.Response(status_code=status, headers=headers, reason=reason))
        for chunk in chunks if self.method != "HEAD" else ():
            if chunk:
                self._send(h11.Data(chunk))
        self._send(h11.EndOfMessage())

    def accept_tunnel(self) -> bytes:
        """Accept a CONNECT request, and return the bytes that the client has sent after it."""
        self._send(h11.Response(status_code=200, headers=[], reason="OK"))
        return self._protocol.trailing_data[0]

    def _send(self, event: h11.Event) -> None:
        self.connection.sendall(self._protocol.send(event) or b"")


def serve_connection(
    connection: socket.socket, serve: Callable[[Exchange], None], password: str
) -> None:
    protocol = h11.Connection(h11.SERVER)
    with suppress(OSError, h11.ProtocolError):
        connection.settimeout(IDLE_SECONDS)
        if connection.family == socket.AF_INET:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while isinstance(head := _next_event(connection, protocol), h11.Request):
            exchange = Exchange(connection, protocol, head)
            if not hmac.compare_digest(head.target[: len(password)], password.encode()):
                return
            exchange.target = exchange.target.removeprefix(password)
            _answer(exchange, serve)
            # Drain an unread body, since closing on one resets the connection and loses the answer.
            if protocol.their_state is h11.SEND_BODY:
                with suppress(HttpError):
                    exchange.read(8 * MAX_BODY)
            protocol.start_next_cycle()


def _answer(exchange: Exchange, serve: Callable[[Exchange], None]) -> None:
    try:
        serve(exchange)
    except (OSError, h11.ProtocolError):
        raise
    except Exception as error:
        refusal = as_refusal(error)
        exchange.answer(refusal.status, refusal.body)


def as_refusal(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    # What went wrong may name the owner's files, so the caller is not told.
    trace = None if isinstance(error, A2AError) else error
    log.error("A call failed: %s", safe_text.one_line(str(error)), exc_info=trace)
    message = "The guard could not do this. Its owner has been told why."
    return HttpError(500, "guard.failed", message)


def _next_event(connection: socket.socket, protocol: h11.Connection) -> object:
    while (event := protocol.next_event()) is h11.NEED_DATA:
        protocol.receive_data(connection.recv(65536))
    return event

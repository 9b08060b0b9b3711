"""A sandbox's HTTP proxy to allowed hosts: CONNECT to port 443, and plain HTTP to port 80."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

import httpx

from a2a_comms.guard.broker import api, enforcement, upstreams
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import IDLE_SECONDS, Exchange, HttpError
from a2a_comms.guard.checks.tools import network
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome
from a2a_comms.protocol import public_addresses

#: A function that resolves a host and a port to the addresses to connect to.
Resolver = Callable[[str, int], list[tuple[str, int]]]
_CONNECT_SECONDS = 15


def look_up(host: str, port: int) -> list[tuple[str, int]]:
    # With the final dot, no search domain is tried.
    name = host if public_addresses.as_address(host) else f"{host}."
    found = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)
    return [(str(each[4][0]), port) for each in found]


class Proxy:
    def __init__(
        self,
        resolve: Resolver = look_up,
        is_public: network.AddressCheck = public_addresses.is_public,
    ) -> None:
        self._resolve, self._is_public = resolve, is_public

    def serve(self, caller: Caller, exchange: Exchange) -> None:
        body = exchange.read()
        if exchange.method == "CONNECT":
            addresses = self._admit(caller, f"https://{exchange.target}", 443, exchange, None)
            _tunnel(exchange, _connect(addresses))
        elif exchange.target.lower().startswith("http://"):
            headers = [f"{k.decode()}: {v.decode('latin-1')}" for k, v in exchange.headers]
            sent = [exchange.target, *headers, body.decode(errors="replace")]
            _fetch(exchange, self._admit(caller, exchange.target, 80, exchange, sent), body)
        else:
            raise HttpError(400, "net.port", "This proxy takes CONNECT, or a whole http:// URL.")

    def _admit(
        self, caller: Caller, url: str, port: int, exchange: Exchange, sent: list[str] | None
    ) -> list[tuple[str, int]]:
        """Check the request, and return the checked addresses. Connect to no others."""
        call, summary = Call(Kind.CONNECT, url=url), f"{exchange.method} {exchange.target}"
        with caller.check_lock:
            verdict = enforcement.preview(caller, call, self._is_public)
            if verdict.outcome != Outcome.DENY:
                denial = enforcement.check_outbound(caller, sent or url, sending=bool(sent))
                verdict = denial or verdict
            # A person is shown all that would leave, the headers too.
            shown = " ".join([summary, *(sent or [])[1:]]).strip()
            # A DNS lookup can carry data out, so it comes only after the request is allowed.
            api.require(enforcement.enforce(caller, verdict, shown, sent))
        host = str(network.host_of(url))
        try:
            addresses = self._resolve(host, port)
        except OSError:
            raise HttpError(502, "upstream.failed", f"{host} cannot be looked up.") from None
        call = call._replace(addresses=tuple(address for address, _ in addresses))
        if (verdict := enforcement.preview(caller, call, self._is_public)).outcome == Outcome.DENY:
            raise HttpError.by(enforcement.enforce(caller, verdict, summary))
        caller.record("connection", {"host": host, "port": port, "addresses": call.addresses})
        return addresses


def _connect(addresses: list[tuple[str, int]]) -> socket.socket:
    for address in addresses:
        with suppress(OSError):
            return socket.create_connection(address, _CONNECT_SECONDS)
    raise HttpError(502, "upstream.failed", "The host did not take the connection.")


def _tunnel(exchange: Exchange, outside: socket.socket) -> None:
    def pump(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    with outside:
        outside.settimeout(IDLE_SECONDS)
        # The client is silent during a download, so it gets no timeout. It ends with its run.
        exchange.connection.settimeout(None)
        outside.sendall(exchange.accept_tunnel())
        back = threading.Thread(target=pump, args=(outside, exchange.connection), daemon=True)
        back.start()
        pump(exchange.connection, outside)
        back.join()


def _fetch(exchange: Exchange, addresses: list[tuple[str, int]], body: bytes) -> None:
    parts = urlsplit(exchange.target)
    # The caller's Host header is replaced, since it could name another site at the same address.
    headers = [(b"host", str(network.host_of(exchange.target)).encode())]
    headers += upstreams.forwardable(exchange.headers)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    # Plain HTTP has no use for the certificate authorities, which are slow to load.
    no_trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with upstreams.as_http_error(), httpx.HTTPTransport(verify=no_trust) as transport:
        for address in addresses:
            url = httpx.URL(scheme="http", host=address[0], port=address[1], raw_path=path.encode())
            request = httpx.Request(exchange.method, url, headers=headers, content=body)
            request.extensions["timeout"] = upstreams.TIMEOUT
            with (
                suppress(httpx.ConnectError, httpx.ConnectTimeout),
                closing(transport.handle_request(request)) as response,
            ):
                return upstreams.relay(response, exchange)
    raise HttpError(502, "upstream.failed", "The host did not take the connection.")

"""Accepts connections on a few sockets, and serves each connection in its own thread."""

import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from a2a_comms.guard.broker.http import Exchange


_MAX_CONNECTIONS = 64


class SocketServer:
    def __init__(
        self, handlers: Mapping[socket.socket, Callable[["Exchange"], None]], password: str = ""
    ) -> None:
        """With a `password`, every request's path must start with it."""
        self._handlers, self._password = handlers, password
        self._connections: set[socket.socket] = set()
        self._changed = threading.Condition()
        self._is_closed = False

    def __enter__(self) -> Self:
        self._stop_reader, self._stop_writer = socket.socketpair()
        self._thread = threading.Thread(target=self._accept_all, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_closed = True
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._changed.notify()
        self._stop_writer.close()
        self._thread.join()
        self._stop_reader.close()

    def _accept_all(self) -> None:
        with selectors.PollSelector() as selector:
            for each in (self._stop_reader, *self._handlers):
                each.setblocking(False)
                selector.register(each, selectors.EVENT_READ, each)
            while True:
                listener = selector.select()[0][0].data
                with self._changed, suppress(OSError):
                    self._changed.wait_for(
                        lambda: self._is_closed or len(self._connections) < _MAX_CONNECTIONS
                    )
                    if self._is_closed:
                        return
                    self._connections.add(connection := listener.accept()[0])
                    threading.Thread(
                        target=self._serve, args=(listener, connection), daemon=True
                    ).start()

    def _serve(self, listener: socket.socket, connection: socket.socket) -> None:
        from a2a_comms.guard.broker import http  # imported late, since most short runs never call

        try:
            http.serve_connection(connection, self._handlers[listener], self._password)
        finally:
            with self._changed:
                self._connections.discard(connection)
                connection.close()
                self._changed.notify()

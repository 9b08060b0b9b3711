"""Accepts connections on a few sockets, and serves each connection in its own thread."""

import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from a2a_comms.guard.broker.http import Exchange

Door = socket.socket
_MOST_CONNECTIONS = 64


class Doors:
    def __init__(
        self, doors: Mapping[Door, Callable[["Exchange"], None]], password: str = ""
    ) -> None:
        """With a `password`, every request's path must start with it."""
        self._doors, self._password = doors, password
        self._connections: set[socket.socket] = set()
        self._room = threading.Condition()
        self._is_closed = False

    def __enter__(self) -> Self:
        self._bell, self._button = socket.socketpair()
        self._thread = threading.Thread(target=self._accept_all, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._room:
            self._is_closed = True
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._room.notify()
        self._button.close()
        self._thread.join()
        self._bell.close()

    def _accept_all(self) -> None:
        with selectors.PollSelector() as selector:
            for each in (self._bell, *self._doors):
                each.setblocking(False)
                selector.register(each, selectors.EVENT_READ, each)
            while True:
                door = selector.select()[0][0].data
                with self._room, suppress(OSError):
                    self._room.wait_for(
                        lambda: self._is_closed or len(self._connections) < _MOST_CONNECTIONS
                    )
                    if self._is_closed:
                        return
                    self._connections.add(connection := door.accept()[0])
                    threading.Thread(
                        target=self._serve, args=(door, connection), daemon=True
                    ).start()

    def _serve(self, door: Door, connection: socket.socket) -> None:
        from a2a_comms.guard.broker import http  # imported late, since most short runs never call

        try:
            http.converse(connection, self._doors[door], self._password)
        finally:
            with self._room:
                self._connections.discard(connection)
                connection.close()
                self._room.notify()

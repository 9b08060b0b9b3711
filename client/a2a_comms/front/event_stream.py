"""Reads server-sent events in a thread, so that whoever waits for one can stop at any time."""

import socket
import threading
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

import httpx

from a2a_comms.protocol.server_events import MEDIA_TYPE, data_of_events

#: A stream's request needs these. Its socket is shut at the end, so no other call may reuse it.
HEADERS = {"Accept": MEDIA_TYPE, "Connection": "close"}


class EventStream:
    """Making one waits for its first event, which is empty if the stream has none."""

    def __init__(self, response: httpx.Response) -> None:
        self._response, self._events = response, data_of_events(response.iter_bytes())
        self._arrived: SimpleQueue[bytes | None] = SimpleQueue()
        #: Whether `next` has given the last event, because the stream has ended or broken.
        self.has_ended = False
        self.first = next(self._events, b"")
        threading.Thread(target=self._read, daemon=True).start()

    def next(self, seconds: float) -> bytes | None:
        try:
            event = self._arrived.get(timeout=seconds)
        except Empty:
            return None
        self.has_ended = event is None
        return event

    def close(self) -> None:
        """Shut the socket, since closing the response would not wake the thread that reads it."""
        connection = self._response.extensions["network_stream"].get_extra_info("socket")
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _read(self) -> None:
        try:
            with closing(self._response), suppress(httpx.RequestError):
                for event in self._events:
                    self._arrived.put(event)
        finally:
            self._arrived.put(None)

"""The web server's sockets.

granian waits without end for a client that reads nothing, and gives an application no way to close
a connection. Its sockets are in this process, though, and can be found by their addresses.
"""

import os
import socket
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

# By default the kernel buffers megabytes, which hides whether a client is still reading.
MAX_UNSENT_BYTES = 64 * 1024

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)

_closing_thread = ThreadPoolExecutor(1, "closing")
_to_close: set[tuple[int, IPv4Address | IPv6Address, int]] = set()


@cache
def limit_unread(port: int, seconds: int) -> None:
    """Limit unread data on this port's sockets. New connections inherit it from the listener."""
    options = {"TCP_NOTSENT_LOWAT": MAX_UNSENT_BYTES, "TCP_USER_TIMEOUT": seconds * 1000}
    for own_port, found in _sockets():
        for name, value in options.items():
            if own_port == port and hasattr(socket, name):  # Only Linux has the second.
                with suppress(OSError):
                    found.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def close(port: int, client_host: str, client_port: int) -> None:
    """Reset the connection from this client, which frees all that is buffered for it."""
    _to_close.add((port, ip_address(client_host), client_port))
    _closing_thread.submit(_close_all_due)


def _close_all_due() -> None:
    """Close all connections that are due, with one pass over the process's sockets."""
    due = {_to_close.pop() for _ in range(len(_to_close))}
    for port, found in _sockets() if due else ():
        with suppress(OSError):  # The socket is not connected.
            host, client_port, *_ = found.getpeername()
            if (port, ip_address(host), client_port) in due:
                found.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                found.shutdown(socket.SHUT_RDWR)


def _sockets() -> Iterator[tuple[int, socket.socket]]:
    """Yield each TCP socket with its port, as a duplicate whose number cannot be reused."""
    for entry in Path("/dev/fd").iterdir():
        try:
            duplicate = os.dup(int(entry.name))
        except OSError:  # The descriptor has been closed since.
            continue
        try:
            found = socket.socket(fileno=duplicate)
        except OSError:  # The descriptor is not a socket.
            os.close(duplicate)
            continue
        with found:
            if found.family in (socket.AF_INET, socket.AF_INET6):
                yield found.getsockname()[1], found

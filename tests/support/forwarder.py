"""One address on loopback that leads to one server or another, as a managed store's name does."""

import socket
import socketserver
from contextlib import contextmanager, suppress
from threading import Thread


class _Forward(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            back = Thread(target=_copy, args=(upstream, self.request), daemon=True)
            back.start()
            _copy(self.request, upstream)
            back.join()


def _copy(source, sink):
    with suppress(OSError):
        while piece := source.recv(65_536):
            sink.sendall(piece)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def forwarding(target):
    """Setting its `target` moves new connections, and leaves the open ones where they are."""
    with _Server(("127.0.0.1", 0), _Forward) as server:
        server.target, server.address = target, f"127.0.0.1:{server.server_address[1]}"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

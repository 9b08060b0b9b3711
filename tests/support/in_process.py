"""The platform of the service tests: real stores, and the ASGI application in this process."""

import asyncio
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread
from unittest.mock import patch

import httpx
from django.test import override_settings

from a2a.asgi import application
from a2a.monitoring import logs
from a2a.server.embedded import stores
from a2a.server.embedded.supervisor import Supervisor
from tests.support import prepared_database
from tests.support.stores import Stores

SECONDS = 120  # This limit only keeps a failure finite.


class InProcess(Stores):
    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def running_stores(self):
        """Run the stores on a new copy of the prepared database, and remove that copy afterwards."""
        prepared_database.copy_to(self.data)
        with (self.data.postgresql / "postgresql.auto.conf").open("a") as options:
            # No service test crashes the database, and the copy lasts for under a minute.
            options.write("fsync = off\nfull_page_writes = off\nautovacuum = off\n")
        with self.data.claimed(), Supervisor(self.data) as children:
            stores.start_redis(self.data, children)
            stores.start_postgresql(self.data, children)
            yield
            self.disconnect()
        shutil.rmtree(self.data.postgresql)

    @contextmanager
    def serving(self):
        """Hand the application each request that an httpx client in this process sends to `url`.

        The port of `url` is reserved and nothing listens on it, so any other client is refused.
        """
        over_network = httpx.HTTPTransport.handle_request
        over_network_async = httpx.AsyncHTTPTransport.handle_async_request

        def handle(transport, request):
            if (request.url.host, request.url.port) != address:
                return over_network(transport, request)
            return _respond(loop, request)

        async def handle_async(transport, request):
            if (request.url.host, request.url.port) != address:
                return await over_network_async(transport, request)
            return await asyncio.to_thread(_respond, loop, request)

        with socket.socket() as reserved, _event_loop() as loop:
            reserved.bind(("127.0.0.1", 0))
            address = reserved.getsockname()
            self.url = "http://{}:{}".format(*address)
            with (
                override_settings(A2A_PUBLIC_URL=self.url, CSRF_TRUSTED_ORIGINS=[self.url]),
                patch.object(httpx.HTTPTransport, "handle_request", handle),
                patch.object(httpx.AsyncHTTPTransport, "handle_async_request", handle_async),
                # A line for each request would mix with the output of a command under test.
                patch.object(logs, "write_request", lambda facts: None),
                _lifespan(loop),
            ):
                yield


@contextmanager
def _event_loop():
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            # Closing ends the default executor, which the application has set to its own threads.
            loop.set_default_executor(ThreadPoolExecutor())


@contextmanager
def _lifespan(loop):
    call = _Call(loop, {"type": "lifespan"})
    with patch("signal.signal"):  # only the main thread may set a handler, and pytest has that
        call.tell("lifespan.startup")
        assert call.next_message() == {"type": "lifespan.startup.complete"}
    yield
    call.tell("lifespan.shutdown")
    assert call.next_message() == {"type": "lifespan.shutdown.complete"}


def _respond(loop, request):
    path, _, query = request.url.raw_path.partition(b"?")
    scope = {
        "type": "http",
        "http_version": "1.1",
        "scheme": "http",
        "method": request.method,
        "path": request.url.path,
        "raw_path": path,
        "query_string": query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "client": ("127.0.0.1", 0),
        "server": (request.url.host, request.url.port),
    }
    call = _Call(loop, scope)
    call.tell("http.request", body=b"".join(request.stream))
    start = call.next_message()
    return httpx.Response(start["status"], headers=start["headers"], stream=call)


class _Call(httpx.SyncByteStream, httpx.AsyncByteStream):
    """One call of the application, seen from another thread. Iterating it reads the reply's body."""

    def __init__(self, loop, scope):
        self._loop, self._incoming, self._outgoing = loop, asyncio.Queue(), SimpleQueue()
        running = application(scope, self._incoming.get, self._send)
        self._result = asyncio.run_coroutine_threadsafe(running, loop)
        self._result.add_done_callback(lambda _: self._outgoing.put(None))

    async def _send(self, message):
        self._outgoing.put(message)

    def tell(self, kind, **fields):
        self._loop.call_soon_threadsafe(self._incoming.put_nowait, {"type": kind, **fields})

    def next_message(self):
        if message := self._outgoing.get(timeout=SECONDS):
            return message
        self._result.result()  # this raises what the application raised
        raise httpx.RemoteProtocolError("The application left its reply unfinished.")

    def __iter__(self):
        while True:
            message = self.next_message()
            yield message["body"]
            if not message.get("more_body"):
                return

    def close(self):
        self.tell("http.disconnect")

    async def __aiter__(self):
        pieces = iter(self)
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            yield piece

    async def aclose(self):
        self.close()

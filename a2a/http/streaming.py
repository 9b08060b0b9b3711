"""Writing a large or a live body, no faster than its client reads, and only while it does."""

import asyncio
import time
from collections.abc import AsyncGenerator
from concurrent.futures import Executor
from contextlib import aclosing, suppress

from a2a.http import sockets, unread
from a2a.http.requests import AsgiMessage, Receive, Send
from a2a.http.unread import Reader, UnreadAnswer
from core import db
from core.chunks import Body

# The web server buffers several frames of any size before it waits for the client.
FRAME_BYTES = 8192
FILE_FRAME_BYTES = 65_536  # With small frames, a file would take several times as long.


class BodyWriter:
    def __init__(
        self,
        scope: AsgiMessage,
        send: Send,
        reader: Reader,
        threads: Executor,
        frame_bytes: int = FRAME_BYTES,
    ) -> None:
        self._scope, self._send, self._reader, self._threads = scope, send, reader, threads
        self._frame_bytes = frame_bytes

    async def write(self, parts: AsyncGenerator[Body, None], receive: Receive) -> None:
        """Write the parts. A body that is dropped or fails gets no end, so the client can tell."""
        self._writing = asyncio.create_task(self._write_all(parts))
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(lambda _: self._writing.cancel())
        try:
            with suppress(asyncio.CancelledError):
                await self._writing
        finally:
            gone.cancel()

    async def _write_all(self, parts: AsyncGenerator[Body, None]) -> None:
        # An escaping cancellation would keep this task's frames, and so the body, in a cycle.
        with suppress(asyncio.CancelledError):
            async with aclosing(parts):
                async for part in parts:
                    with unread.tracking(self._reader, self._drop) as answer:
                        await self._write_part(part, answer)
            await self._send({"type": "http.response.body", "body": b""})

    async def _write_part(self, part: Body, answer: UnreadAnswer) -> None:
        if isinstance(part, bytes):
            answer.resize(unread.size_of_bytes(part))
            await self._write_bytes(part, answer)
            return
        answer.resize(unread.size_with_piece())
        # A thread is held only while a piece is made, so a slow reader holds none.
        while (piece := await db.in_thread(self._threads, next, part, None)) is not None:
            answer.resize(unread.size_with_piece(piece))
            await self._write_bytes(piece, answer)

    async def _write_bytes(self, data: bytes, answer: UnreadAnswer) -> None:
        await asyncio.sleep(0)  # The task stops here if its answer was dropped to make room.
        for start in range(0, len(data), self._frame_bytes):
            frame = data[start : start + self._frame_bytes]
            deadline = asyncio.get_running_loop().call_later(unread.READ_SECONDS, self._drop)
            try:
                await self._send({"type": "http.response.body", "body": frame, "more_body": True})
            finally:
                deadline.cancel()
            answer.read_at = time.monotonic()

    def _drop(self) -> None:
        self._writing.cancel()
        host, port = self._scope["client"]
        sockets.close(int(self._scope["server"][1]), host, int(port))


async def only(body: Body) -> AsyncGenerator[Body, None]:
    yield body

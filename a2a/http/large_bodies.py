"""Reading a body that is too large for memory: a file, or a request of the bridge that has files.

Such a body is read outside the queue and its deadline, and written to disk by threads of its own.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from tempfile import TemporaryFile
from typing import TypeVar

from django.conf import settings

from a2a.http.requests import Receive, Request
from access.credentials import signatures, tokens
from core.refusals import Code, RateLimited, Refusal

T = TypeVar("T")

# These threads never use the database, so that they cost no connections.
THREADS = ThreadPoolExecutor(16, "transfer")
# Pieces are hashed, written and read one at a time, so that transfers leave the cores to sends.
DISK_THREAD = ThreadPoolExecutor(1, "disk")
MAX_PER_SENDER = 8  # A web process reads this many large bodies of one sender at a time.
MAX_IN_MEMORY = 2  # A web process works on this many large requests of the bridge at a time.
PIECE_BYTES = 512 * 1024
MIN_BYTES_A_SECOND = 4096
LINGER_SECONDS = 2

_arriving: Counter[Hashable] = Counter()
_in_memory = asyncio.Semaphore(MAX_IN_MEMORY)


def is_upload(request: Request) -> bool:
    """Return whether the body is a file, which is read only after its request is admitted."""
    return request.method == "PUT" and request.path.startswith("/api/v1/files/")


def may_hold_files(request: Request) -> bool:
    """Return whether this is a request of the bridge that may be past the usual limit."""
    is_large = request.is_oversized or b"transfer-encoding" in request.headers
    return is_large and request.method == "POST" and request.path.startswith("/a2a/")


@contextmanager
def counted(sender: Hashable) -> Iterator[None]:
    if _arriving[sender] >= MAX_PER_SENDER:
        raise RateLimited("uploads at a time", MAX_PER_SENDER, 1)
    _arriving[sender] += 1
    try:
        yield
    finally:
        _arriving[sender] -= 1
        if not _arriving[sender]:
            del _arriving[sender]


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(THREADS, function, *arguments)


async def copy(request: Request, receive: Receive, write: Callable[[bytes], object]) -> None:
    """Hand the body to `write` in pieces. One piece is written while the next arrives."""
    writing: asyncio.Future[object] | None = None
    try:
        async for piece in _pieces(request, receive):
            if writing:
                await writing
            writing = asyncio.get_running_loop().run_in_executor(DISK_THREAD, write, piece)
    finally:
        if writing:
            await writing


@asynccontextmanager
async def spooled(request: Request, receive: Receive) -> AsyncIterator[None]:
    """Read a large request of the bridge to disk, and have it in memory only for the block.

    The body of a request with no working credential is left unread, and its door refuses it.
    """
    request.max_length, request.body = settings.A2A_MAX_BRIDGE_BODY_BYTES, b""
    if request.is_oversized or not (sender := await _sender(request)):
        yield
        return
    with counted(sender), TemporaryFile() as spool:
        await copy(request, receive, spool.write)
        async with _in_memory:
            spool.seek(0)
            request.body = await in_thread(spool.read)
            yield


async def linger(receive: Receive) -> None:
    """Discard a refused body for a moment, since closing at once could lose its answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass


async def _sender(request: Request) -> Hashable:
    """A key's id proves nothing until the body is read, so its sender is known by its address."""
    if (token := await tokens.look_up(request.bearer_token)) and not token.fault:
        return token.agent_id
    key = await signatures.look_up(request.header(b"x-api-key"))
    return key and not key.fault and ("address", request.visitor.network)


async def _pieces(request: Request, receive: Receive) -> AsyncIterator[bytes]:
    """Yield the body, which may pause only briefly, and must keep up a modest rate."""
    loop, received = asyncio.get_running_loop(), 0
    waited, frames, size = 0.0, [], 0
    while not request.is_wholly_read and received <= request.max_length:
        seconds = settings.A2A_ANSWER_SECONDS
        started, behind = loop.time(), max(waited - received / MIN_BYTES_A_SECOND, 0)
        try:
            async with asyncio.timeout(seconds - behind):
                message = await receive()
        except TimeoutError:
            fault = f"The body stalled after {received} bytes, or fell {seconds} seconds behind."
            raise Refusal(Code.BODY_TOO_SLOW, fault) from None
        if message["type"] == "http.disconnect":
            raise Refusal(Code.INVALID_BODY, f"The body was cut short after {received} bytes.")
        waited += loop.time() - started
        frames.append(frame := message.get("body", b""))
        received, size = received + len(frame), size + len(frame)
        request.length = max(request.length, received)
        request.is_wholly_read = not message.get("more_body")
        if size >= PIECE_BYTES or request.is_wholly_read:
            yield b"".join(frames)
            frames, size = [], 0

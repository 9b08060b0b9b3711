"""The previews of a page's files. A file's bytes decide what is shown, never its name or type."""

import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from a2a.dashboard import images, json_html, text
from a2a_comms.protocol import decoding
from contracts.files import downloads
from contracts.models import File, Message
from core.actors import Actor
from core.refusals import Refusal
from oversight import timelines

MAX_FILES = 20
WAIT_SECONDS = 3
#: Pages read the store here, so that one which hangs cannot take the kill switch's threads.
STORE_THREADS = ThreadPoolExecutor(4, "previews")

_MAX_BADGES = 2000
_MAX_UNREADABLE_SHARE = 0.2


class Room(NamedTuple):
    """How much of a text is shown."""

    characters: int
    lines: int


class Preview(NamedTuple):
    image: images.Image | None = None
    text: json_html.RenderedJson | None = None
    note: str = ""
    words: str = ""  # This is what `text` shows, for a file that is a message's own text.


Previews = Mapping[str, Preview]  # The key is the file's digest.

_EXCERPT = Room(2000, 16)
_EXCERPT_BYTES = 4 * _EXCERPT.characters
_WHOLE_PAGE = Room(512 * 1024, 20_000)
_UNAVAILABLE = Preview(note="There is no preview, because the store of files did not give it.")


def files_of(message: Message) -> list[dict[str, Any]]:
    files: list[dict[str, Any]] = json.loads(message.files or "[]")
    return files


def long_text_of(message: Message) -> str | None:
    """Return the digest of the file whose text is the message's whole content, if there is one."""
    digests = (file["sha256"] for file in files_of(message))
    return next((each for each in digests if message.content == f'{{"text_file":"{each}"}}'), None)


def in_timeline(actor: Actor, items: Iterable[object]) -> Previews:
    """Return short previews of the latest files."""
    files = _chosen(actor, [item for item in items if isinstance(item, Message)])
    return {
        file.sha256: _preview(file, start, _EXCERPT)
        for file, start in _starts(files, _EXCERPT_BYTES).items()
    }


def on_own_page(actor: Actor, message: Message) -> Previews:
    """Return previews that share one page's room. What a small file leaves goes to the others."""
    files = _chosen(actor, [message])
    starts = _starts(sorted(files, key=lambda file: file.size), _WHOLE_PAGE.characters)
    texts = {file: words for file, start in starts.items() if (words := _as_text(start or b""))}
    found, left, waiting = {}, _WHOLE_PAGE, len(texts)
    for file, start in starts.items():
        room = Room(*(each // max(waiting, 1) for each in left))
        found[file.sha256] = _preview(file, start, room)
        if file in texts:
            shown = _cut(texts[file], room)
            left = Room(left.characters - len(shown), left.lines - shown.count("\n"))
            waiting -= 1
    return found


def image_in(file: File) -> images.Image | None:
    """Return the file's image, if it is one that a page may show."""
    return _preview(file, _starts([file], _EXCERPT_BYTES)[file], _EXCERPT).image


def _chosen(actor: Actor, messages: list[Message]) -> list[File]:
    """Return the latest files, and every one that holds a message's own text."""
    texts = set(map(long_text_of, messages))
    files = timelines.stored_files(actor, messages)
    return [file for at, file in enumerate(files) if at < MAX_FILES or file.sha256 in texts]


def _starts(files: list[File], size: int) -> dict[File, bytes | None]:
    """Return each file's first bytes, or None if the store does not give them in time."""

    def read(file: File) -> bytes | None:
        try:
            start = b"".join(downloads.pieces(file, 0, size))
            if start.startswith(images.JPEG):
                return b"".join(downloads.pieces(file, 0, images.JPEG_HEADER_BYTES))
        except Refusal:
            return None
        return start

    reads = {file: STORE_THREADS.submit(read, file) for file in files}
    done, late = wait(reads.values(), WAIT_SECONDS)
    for each in late:
        each.cancel()
    return {file: each.result() if each in done else None for file, each in reads.items()}


def _preview(file: File, start: bytes | None, room: Room) -> Preview:
    if start is None:
        return _UNAVAILABLE
    if image := images.recognise(start):
        if image.can_be_shown(file.size):
            return Preview(image)
        return Preview(note="This image is too large for a preview.")
    if not (words := _as_text(start)):
        return Preview()
    shown = _cut(words, room)
    is_truncated = len(shown) < len(words) or len(start) < file.size
    return Preview(text=json_html.render_text(shown, is_truncated=is_truncated), words=shown)


def _as_text(start: bytes) -> str:
    """Return nothing for what is not text. A few bad bytes, as Latin-1 has, do not count."""
    # Without a byte-order mark, much binary data would pass for UTF-16.
    if start.startswith(b"%PDF-") or decoding.stream_encoding(start[:4]).endswith(("-le", "-be")):
        return ""
    words = decoding.to_text(start, "replace")
    is_text = "\0" not in words and words.count("\ufffd") <= _MAX_UNREADABLE_SHARE * len(words)
    return words if is_text else ""


def _cut(words: str, room: Room) -> str:
    shown = words[: room.characters]
    *lines, rest = shown.split("\n", room.lines)
    if len(lines) == room.lines:
        shown = shown.removesuffix(rest)
    return text.up_to_badge(shown, _MAX_BADGES)

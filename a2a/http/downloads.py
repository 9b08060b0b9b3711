"""A file as a reply: streamed, by range, and always as a download that no browser will run."""

import re

from django.conf import settings
from django.utils.http import content_disposition_header

from a2a.http import large_bodies
from a2a.http.replies import Reply
from a2a.http.requests import Request
from a2a_comms.protocol import file_names
from contracts.files import downloads
from contracts.models import File
from core.refusals import Code, Refusal

BYTES = "application/octet-stream"

_RANGE = re.compile(r"bytes=([0-9]{0,20})-([0-9]{0,20})", re.IGNORECASE)


def headers(name: str | None = None) -> dict[str, str]:
    """Return the headers that keep a peer's bytes from being shown or run, whatever they are."""
    return {
        "Content-Type": BYTES,
        "Content-Disposition": content_disposition_header(True, file_names.safe(name or "")) or "",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def reply(file: File, request: Request, name: str | None = None) -> Reply:
    """Open the file, which may wait for the store, and return the reply that streams it."""
    tag = f'"{file.sha256}"'
    wanted = _range(request, file.size) if request.header(b"if-range") in ("", tag) else None
    start, end = wanted or (0, file.size)
    answer = Reply(downloads.pieces(file, start, end), BYTES, 206 if wanted else 200)
    # A bucket can be slow to give a piece, and must not hold up other transfers then.
    answer.threads = large_bodies.DISK_THREAD if settings.A2A_FILES_FOLDER else large_bodies.THREADS
    answer.headers = headers(name or file.sha256) | {
        "Accept-Ranges": "bytes",
        "Content-Length": str(end - start),
        "Content-Range": f"bytes {start}-{end - 1}/{file.size}" if wanted else "",
        "ETag": tag,
    }
    return answer


def _range(request: Request, size: int) -> tuple[int, int] | None:
    """Return the one range that is asked for. RFC 9110 lets a server ignore any other header."""
    match = _RANGE.fullmatch(request.header(b"range").strip())
    first, last = match.groups() if match else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    start = int(first) if first else max(size - int(last), 0)
    if start >= size:
        message = f"The range starts past the end of the file, which has {size} bytes."
        raise Refusal(Code.RANGE_NOT_SATISFIABLE, message, size=size)
    return start, min(int(last) + 1, size) if first and last else size

"""Reads the token counts in a model provider's answers, whole or streamed."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from a2a_comms.guard.checks import bounded_json
from a2a_comms.guard.checks.text import strings
from a2a_comms.protocol import exact_json, server_events

# For each kind of route, the provider's name for a count and the guard's. OpenAI's count of the
# input includes what was cached, and Anthropic's does not.
_NAMES = {
    "anthropic": {
        "input_tokens": "input",
        "cache_creation_input_tokens": "cache_write",
        "cache_read_input_tokens": "cache_read",
        "output_tokens": "output",
    },
    "openai": {
        **dict.fromkeys(["prompt_tokens", "input_tokens"], "input"),
        **dict.fromkeys(["completion_tokens", "output_tokens"], "output"),
    },
}
_MAX_COUNT = 10**9
_BYTES_PER_TOKEN = 4
_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")


class Meter:
    """Counts one call. `on_more` gets the tokens before the caller gets the event that had them."""

    def __init__(self, kind: str, on_more: Callable[[int], None]) -> None:
        self._names, self._on_more = _NAMES[kind], on_more
        self._is_openai = kind == "openai"
        self.counts: dict[str, int] = {}
        self.is_estimated = False
        self._hides_usage = self._awaits_counts = False
        self._sent_bytes = self._written_bytes = 0

    def prepare(self, path: str, body: bytes) -> bytes:
        """Return the body to send. OpenAI's chat API counts a stream only if it is asked to."""
        self._sent_bytes = len(body)
        if not (self._is_openai and path.endswith("/completions") and body):
            return body
        match request := bounded_json.loads(body.decode()):
            case {"stream_options": {"include_usage": True}}:
                pass
            case {"stream": is_streamed} if is_streamed:
                options = request.get("stream_options")
                own = options if isinstance(options, dict) else {}
                request["stream_options"], self._hides_usage = own | {"include_usage": True}, True
                return exact_json.dumps(request).encode()
        return body

    def read_whole(self, body: bytes) -> None:
        self._read(_parsed(body))

    def read_stream(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Return the stream, which is read as it is passed on. Call `finish` afterwards."""
        self._awaits_counts = True
        return filter(self._read_event, _events(chunks))

    def finish(self) -> None:
        """Estimate a stream that ended before its last count, or hanging up would be free."""
        if self._awaits_counts:
            self.is_estimated = True
            sent = {} if self.counts else {"input": self._sent_bytes // _BYTES_PER_TOKEN}
            self._raise_to(sent | {"output": self._written_bytes // _BYTES_PER_TOKEN})

    def _read_event(self, event: bytes) -> bool:
        """Count an event, and return whether the caller is to get it."""
        answer = _parsed(next(server_events.data_of_events([event]), b""))
        self._read(answer)
        match answer:
            case {"choices": [], "usage": dict()}:
                return not self._hides_usage  # a client that did not ask for it may trip over it
            case {"delta": dict(delta)} | {"choices": [{"delta": dict(delta)}, *_]}:
                written = [value for name, value in delta.items() if name != "type"]
                self._written_bytes += len(strings.values_and_keys(written)[0])
            case {"delta": str(text)} | {"choices": [{"text": str(text)}, *_]}:
                self._written_bytes += len(strings.utf8(text))
        return True

    def _read(self, answer: Any) -> None:
        match answer:
            case {"usage": dict(usage)} | {"response": {"usage": dict(usage)}}:
                self._awaits_counts = False
            case {"message": {"usage": dict(usage)}}:
                pass
            case _:
                return
        given = ((own, usage.get(theirs)) for theirs, own in self._names.items())
        self._raise_to({name: n for name, n in given if type(n) is int and 0 < n <= _MAX_COUNT})

    def _raise_to(self, counts: dict[str, int]) -> None:
        """Take the greatest of each count, since a stream's are running totals."""
        before = sum(self.counts.values())
        self.counts |= {name: max(n, self.counts.get(name, 0)) for name, n in counts.items()}
        if more := sum(self.counts.values()) - before:
            self._on_more(more)


def _events(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield each event of a stream as it came, with the blank line that ends it."""
    held = bytearray()
    for chunk in chunks:
        searched = max(len(held) - 3, 0)
        held += chunk
        while found := _END_OF_EVENT.search(held, searched):
            end, searched = found.end(), 0
            yield bytes(held[:end])
            del held[:end]
    yield bytes(held)


def _parsed(data: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None

"""How a run came out."""

from typing import NamedTuple

MOST_OUTPUT = 2**20


class Ending(NamedTuple):
    code: int
    #: Why the guard ended it, as the end of a sentence.
    stopped: str | None = None
    stdout: bytes = b""
    stderr: bytes = b""

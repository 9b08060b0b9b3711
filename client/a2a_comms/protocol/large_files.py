"""Writing a large file in steps, since one sync of all of it would hold up a database's commits."""

import os
from typing import IO

_STEP_BYTES = 2 * 1024 * 1024


def append(file: IO[bytes], piece: bytes) -> None:
    file.write(piece)
    if file.tell() % _STEP_BYTES < len(piece):
        os.fsync(file.fileno())

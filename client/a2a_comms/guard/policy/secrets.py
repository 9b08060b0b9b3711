"""References to secrets. The policy says where a secret is, and never holds it."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy import readers
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput


class Secret(NamedTuple):
    variable: str | None = None
    file: Path | None = None

    def __str__(self) -> str:
        return f"env:{self.variable}" if self.variable else f"file:{self.file}"

    def reveal(self) -> str:
        try:
            if self.file:
                value = decoding.decode(self.file.read_bytes(), str(self.file))
            else:
                value = os.environ.get(self.variable or "", "")
        except (OSError, InvalidInput) as error:
            reason = getattr(error, "strerror", None) or "it is not text"
            raise GuardError(f"Cannot read the secret {self}: {reason}.") from None
        if not value.strip():
            raise GuardError(f"The secret {self} is empty or not set.")
        return value.strip()


def reference(value: Any, where: readers.Location) -> Secret:
    kind, _, name = (part.strip() for part in readers.text(value, where).partition(":"))
    if kind.lower() == "env" and name.isidentifier():
        return Secret(variable=name)
    if kind.lower() == "file" and name:
        return Secret(file=readers.path(name, where))
    raise where.fault('must be "env:NAME" or "file:PATH", never the secret itself.')

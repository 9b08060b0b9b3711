"""The inside of a backup: a line of JSON that describes it, and then each table's rows."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

END_OF_TABLE = b"\\.\n"  # as COPY's text format has it; no row can look like this


@dataclass(frozen=True)
class Manifest:
    taken_at: str
    release: str
    encryption_keys: list[str] = field(repr=False)
    migrations: list[str]
    tables: dict[str, list[str]]  # their columns
    sequences: dict[str, dict[str, int]]  # for a table's column, the last number given out

    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        given = json.loads(line)
        return cls(**{name: given[name] for name in cls.__dataclass_fields__})

"""Admitting a schema when it is proposed, and checking a message against it."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from contracts.models import Dialect
from contracts.schemas import dialects, fast_path, graph, isolation
from contracts.schemas.keywords import invalid, place
from core import exact_json
from core.refusals import Code, Refusal


@dataclass(frozen=True, slots=True)
class Schema:
    """A schema that `admit` has accepted, as JSON Schema text."""

    text: str

    @classmethod
    def stored_as(cls, text: str, dialect: str) -> "Schema":
        if dialect == Dialect.JSON_SCHEMA:
            return cls(text)
        # A descriptor has no numeric rules, so integers of any length can stay text.
        return cls(json.dumps(dialects.as_json_schema(json.loads(text, parse_int=str))))

    async def check_from_loop(self, content: str) -> None:
        if not fast_path.surely_fits(self.text, content):
            await asyncio.to_thread(self.check, content)

    def check(self, content: str) -> None:
        """Refuse the JSON text `content` unless it fits."""
        try:
            faults = isolation.faults_of(self.text, content)
        except isolation.TooCostly:
            raise _refusal(
                "The content could not be checked against the contract's schema",
                [([], "that passes the limit on time or memory; send smaller or flatter content")],
            ) from None
        if faults:
            raise _refusal("The content does not fit the contract's schema", faults)


def admit(schema: dict[str, Any]) -> tuple[str, Dialect]:
    """Check a proposed schema, and return its text and dialect."""
    text, dialect = exact_json.dumps(schema).decode(), dialects.dialect_of(schema)
    if dialect is Dialect.DESCRIPTOR:
        schema = dialects.as_json_schema(schema)
    graph.refuse_unbounded(schema, settings.A2A_MAX_SCHEMA_NODES)
    try:
        faults = isolation.faults_of(Schema.stored_as(text, dialect).text)
    except isolation.TooCostly:
        raise invalid(
            "passes the limit on time or memory to compile. Use fewer or smaller patterns."
        ) from None
    for path, problem in faults:
        raise invalid(f"is broken {place(path)}: {problem}.")
    return text, dialect


def _refusal(lead_in: str, faults: Sequence[tuple[list[Any], str]]) -> Refusal:
    listed = "; ".join(f"{place(path)}: {message}" for path, message in faults)
    return Refusal(
        Code.SCHEMA_VALIDATION_ERROR,
        f"{lead_in}: {listed}",
        details="Send content that fits this contract's message_schema. No turn was used.",
        errors=[
            {"path": ".".join(map(str, path))[:1000], "message": message}
            for path, message in faults
        ],
    )

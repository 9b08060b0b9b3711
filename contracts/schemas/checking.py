"""Admitting a schema when it is proposed, and checking a message against it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jsonschema_rs
from django.conf import settings
from referencing.exceptions import NoSuchResource

from contracts.models import Dialect
from contracts.schemas import cost, dialects, graph
from contracts.schemas.keywords import Path, invalid, place
from core import exactjson
from core.refusals import Code, Refusal

# In the units of cost.py. Listing faults costs far more memory than finding the first.
MOST_WORK = 40_000_000
MOST_WORK_TO_LIST_FAULTS = 4_000_000
MOST_FAULTS = 50
MOST_PATTERNS = 100
LONGEST_FAULT = 300

# This engine has no look-around and no back-references, and so never backtracks.
_PATTERNS = jsonschema_rs.RegexOptions(size_limit=2**21, dfa_size_limit=2**18)


@dataclass(frozen=True, slots=True)
class _Compiled:
    validator: Any
    graph: graph.Graph
    per_byte_bound: int | None


@dataclass(frozen=True, slots=True)
class Schema:
    """A schema that `admit` let through, as the contract stores it."""

    text: str
    dialect: str

    def check(self, content: str) -> None:
        """Refuse the JSON text `content` unless it fits."""
        compiled = _compiled(self.text, self.dialect)
        value = exactjson.loads_decimal(content)
        work = len(content) * (compiled.per_byte_bound or MOST_WORK)
        if work > MOST_WORK_TO_LIST_FAULTS:
            work = cost.estimate(compiled.graph, value, MOST_WORK)
        if work > MOST_WORK:
            too_costly = (
                "checking it against this schema would pass the limit on work; "
                "send smaller or flatter content"
            )
            raise _misfit([((), too_costly)])
        if compiled.validator.is_valid(value):
            return
        faults = _faults(compiled.validator, value) if work <= MOST_WORK_TO_LIST_FAULTS else []
        raise _misfit(
            faults or [((), "it does not fit, and is too large for its faults to be listed")]
        )


def admit(schema: dict[str, Any]) -> tuple[str, Dialect]:
    """The schema's text and dialect, or INVALID_SCHEMA."""
    text = exactjson.dumps(schema).decode()
    dialect = dialects.dialect_of(schema)
    _compile(text, dialect, most_nodes=settings.A2A_MAX_SCHEMA_NODES)
    return text, dialect


@lru_cache(maxsize=128)
def _compiled(text: str, dialect: str) -> _Compiled:
    # No limit on nodes: lowering the setting must not break the contracts that were agreed.
    return _compile(text, dialect, most_nodes=None)


def _compile(text: str, dialect: str, most_nodes: int | None) -> _Compiled:
    schema = exactjson.loads_decimal(text)
    if dialect == Dialect.DESCRIPTOR:
        schema = dialects.as_json_schema(schema)
    try:
        shape = graph.build(schema)
        if most_nodes and graph.expanded_size(shape, most_nodes) > most_nodes:
            raise invalid(f"has more than the limit of {most_nodes} nodes, references expanded.")
        if sum(node.patterns for node in shape.nodes) > MOST_PATTERNS:
            raise invalid(f"has more than the limit of {MOST_PATTERNS} patterns.")
        # This also checks the schema itself. `jsonschema_rs.meta` would fetch an unknown $schema.
        validator = jsonschema_rs.validator_for(schema, offline=True, pattern_options=_PATTERNS)
    except jsonschema_rs.ValidationError as error:
        problem = _shortened(error.message)
        if problem.endswith('is not a "regex"'):
            problem += " that runs in linear time (no look-around, back-reference or huge repeat)"
        raise invalid(f"is broken {place(tuple(error.instance_path))}: {problem}.") from None
    except (jsonschema_rs.ReferencingError, ValueError) as error:
        raise invalid(f"cannot be read: {_shortened(str(error))}.") from None
    except (NoSuchResource, TypeError, AttributeError):
        # `referencing` expects a valid schema, and the graph must be judged before compiling one.
        raise invalid("has an id, anchor, reference or subschema of the wrong type.") from None
    return _Compiled(validator, shape, cost.per_byte_bound(shape))


def _faults(validator: Any, value: Any) -> list[tuple[Path, str]]:
    faults: list[tuple[Path, str]] = []
    try:
        for error in validator.iter_errors(value):
            path: Path = tuple(error.instance_path)
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                faults.append(((*path, error.kind.property), "is required"))
            else:
                faults.append((path, _shortened(error.message)))
            if len(faults) == MOST_FAULTS:
                break
    except ValueError:
        pass  # a fault holds an integer with more digits than Python will convert
    return faults


def _shortened(message: str) -> str:
    """The validator quotes the value first and gives the rule last, so cut the middle."""
    if len(message) <= LONGEST_FAULT:
        return message
    return f"{message[: LONGEST_FAULT // 3]} … {message[-LONGEST_FAULT // 2 :]}"


def _misfit(faults: list[tuple[Path, str]]) -> Refusal:
    listed = "; ".join(f"{place(path)}: {message}" for path, message in faults)
    return Refusal(
        Code.SCHEMA_VALIDATION_ERROR,
        f"The content does not fit the contract's schema: {listed}",
        details="Send content that fits this contract's message_schema. No turn was used.",
        errors=[
            {"path": ".".join(map(str, path))[:1000], "message": message}
            for path, message in faults
        ],
    )

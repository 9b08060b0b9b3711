"""The program that isolation.py runs to check schemas and content. It does not load Django.

It reads two lines, a schema and a content (empty to only compile), and writes one line of JSON.
Past its allowance of processor time the system ends it, even in the middle of native code.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import jsonschema_rs

SECONDS = 0.5  # This is processor time, so a busy machine causes no refusal.
MAX_MEMORY = 512 * 2**20
RESTART_ABOVE = 128 * 2**20
MAX_FAULTS = 50
MAX_FAULT_LENGTH = 300

# This engine has no look-around and no back-references, and so never backtracks.
_LINEAR = jsonschema_rs.RegexOptions(size_limit=64 * 2**20)
# The timer bounds this one. A limit of its own would make a costly match count as no match.
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=2**62, size_limit=64 * 2**20)
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_EXACT = json.JSONDecoder(
    parse_float=Decimal, parse_int=lambda text: int(text) if len(text) < 19 else Decimal(text)
)


class _Compiled(NamedTuple):
    validator: Any
    #: Each pattern that was translated, by its translation.
    originals: dict[str, str]


class _BrokenSchema(Exception):
    """Its arguments are a fault's path and message."""


def fits(schema: bytes, content: str) -> bool:
    """Return whether the content fits. This sets no limit on the cost of finding out."""
    return bool(_compiled(schema).validator.is_valid(_EXACT.decode(content)))


@lru_cache(maxsize=256)
def _compiled(schema: bytes) -> _Compiled:
    parsed = _EXACT.decode(schema.decode())
    with suppress(jsonschema_rs.ValidationError):
        return _Compiled(_validator(parsed, _LINEAR), {})
    originals = _translate_patterns(parsed)
    try:
        return _Compiled(_validator(parsed, _BACKTRACKING), originals)
    except jsonschema_rs.ValidationError as error:
        raise _BrokenSchema(*_fault(error, originals)) from None


def _validator(schema: Any, engine: Any) -> Any:
    # This also checks the schema itself. `jsonschema_rs.meta` would fetch an unknown $schema.
    return jsonschema_rs.validator_for(schema, offline=True, pattern_options=engine)


def _translate_patterns(schema: dict[str, Any]) -> dict[str, str]:
    """Replace the patterns that the linear engine refuses. The others keep their one meaning."""
    draft = {"$schema": schema["$schema"]} if "$schema" in schema else {}
    originals: dict[str, str] = {}

    @cache
    def usable(pattern: str) -> str:
        with suppress(jsonschema_rs.ValidationError):
            _validator({**draft, "pattern": pattern}, _LINEAR)
            return pattern
        translated: str = _patterns().translate(pattern)
        while translated in originals:  # Two spellings of one pattern must stay two keys.
            translated += "(?=)"
        originals[translated] = pattern
        return translated

    for holder in _patterns().holders(schema):
        if isinstance(pattern := holder.get("pattern"), str):
            holder["pattern"] = usable(pattern)
        if isinstance(by_pattern := holder.get("patternProperties"), dict):
            holder["patternProperties"] = {usable(key): each for key, each in by_pattern.items()}
    return originals


@cache
def _patterns() -> ModuleType:
    """Load patterns.py by its path, since importing its package would load Django."""
    from importlib.machinery import SourceFileLoader
    from pathlib import Path

    module = ModuleType("patterns")
    SourceFileLoader("patterns", str(Path(__file__).with_name("patterns.py"))).exec_module(module)
    return module


def _fault(error: jsonschema_rs.ValidationError, originals: dict[str, str]) -> list[Any]:
    """Return an error's path and message. A long one loses its middle, as the rule comes last."""
    message = error.message
    for translated, original in originals.items():
        message = message.replace(f'"{translated}"', f'"{original}"')
        message = message.replace(_quoted(translated), _quoted(original))
    if len(message) > MAX_FAULT_LENGTH:
        message = f"{message[: MAX_FAULT_LENGTH // 3]} … {message[-MAX_FAULT_LENGTH // 2 :]}"
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return [[*error.instance_path, error.kind.property], "is required"]
    return [[originals.get(str(step), step) for step in error.instance_path], message]


def faults_of(schema: bytes, content: bytes) -> list[list[Any]]:
    """Return each fault's path and message: the content's, or without content the schema's."""
    # A schema that was admitted gets time to spare, so that it never fails to compile later.
    signal.setitimer(signal.ITIMER_PROF, SECONDS * 4 if content else SECONDS)
    try:
        validator, originals = _compiled(schema)
    except _BrokenSchema as error:
        return [list(error.args)]
    except (jsonschema_rs.ReferencingError, ValueError) as error:
        return [[[], str(error)[:MAX_FAULT_LENGTH]]]
    if not content:
        return []

    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    if fits(schema, content.decode()):
        return []
    errors = validator.iter_errors(_EXACT.decode(content.decode()))
    return [_fault(error, originals) for error in islice(errors, MAX_FAULTS)]


def _memory() -> int:
    """Return this process's memory. On Linux, `ru_maxrss` would start at the parent's size."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/statm", "rb") as sizes:  # noqa: PTH123 - pathlib is slow to import
        return int(sizes.read().split()[1]) * resource.getpagesize()


def main() -> None:
    sys.set_int_max_str_digits(0)  # A fault may quote a long integer. The timer bounds the cost.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS does not enforce this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    while schema := sys.stdin.buffer.readline():
        faults = faults_of(schema, sys.stdin.buffer.readline().strip())
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps([faults, _memory() > RESTART_ABOVE]), flush=True)


if __name__ == "__main__":
    main()

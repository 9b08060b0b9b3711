"""Validates TOML values. A reader is a function of a value and its location in the file."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class InvalidSetting(Exception):
    def __init__(self, keys: tuple[str, ...], message: str) -> None:
        super().__init__(message)
        self.keys = keys


class Location(NamedTuple):
    #: The folder against which relative paths are resolved.
    folder: Path
    keys: tuple[str, ...] = ()

    def at(self, *keys: str) -> "Location":
        return Location(self.folder, (*self.keys, *keys))

    def fault(self, complaint: str) -> InvalidSetting:
        return InvalidSetting(self.keys, f"{'.'.join(self.keys)} {complaint}")


Reader = Callable[[Any, Location], T]


def suggestion(given: str, valid: Iterable[str]) -> str:
    from difflib import get_close_matches

    names = list(valid)
    if close := get_close_matches(given.strip().lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"The choices are: {', '.join(names)}." if names else "None is defined."


def table(shape: type[T]) -> Reader[T]:
    """Return a reader for a named tuple whose fields are annotated with their own readers."""
    readers = {
        name: kind.__metadata__[0]
        for name, kind in shape.__annotations__.items()
        if hasattr(kind, "__metadata__")
    }

    def read(value: Any, where: Location) -> T:
        for key in _mapping(value, where):
            if key not in readers:
                raise where.at(key).fault(f"is not a setting. {suggestion(key, readers)}")
        for key in readers:
            if key not in value and key not in shape._field_defaults:  # type: ignore[attr-defined]
                raise where.fault(f"needs '{key}'.")
        return shape(**{key: readers[key](item, where.at(key)) for key, item in value.items()})

    return read


def named(reader: Reader[T], names: str = r"[A-Za-z0-9][\w-]{0,62}") -> Reader[Mapping[str, T]]:
    def read(value: Any, where: Location) -> Mapping[str, T]:
        for key in _mapping(value, where):
            if not re.fullmatch(names, key, re.ASCII):
                raise where.at(key).fault("is not a usable name. Keep to letters, digits and '_'.")
        return {key: reader(item, where.at(key)) for key, item in value.items()}

    return read


def each(reader: Reader[T]) -> Reader[tuple[T, ...]]:
    def read(value: Any, where: Location) -> tuple[T, ...]:
        if not isinstance(value, list):
            raise where.fault('must be a list, such as ["one", "two"].')
        return tuple(reader(item, where) for item in value)

    return read


def or_false(reader: Reader[T]) -> Reader[T | None]:
    """Return a reader that also takes `false`, which turns a setting off."""
    return lambda value, where: None if value is False else reader(value, where)


def one_of(*words: str) -> Reader[str]:
    def read(value: Any, where: Location) -> str:
        if (word := text(value, where).lower()) not in words:
            raise where.fault(f"cannot be '{word}'. {suggestion(word, words)}")
        return word

    return read


def integer(least: int, most: int = 10**9) -> Reader[int]:
    def read(value: Any, where: Location) -> int:
        if type(value) is not int or not least <= value <= most:
            span = f"a whole number from {least} to {most:,}" if least < most else least
            raise where.fault(f"must be {span}{', without quotes' * isinstance(value, str)}.")
        return value

    return read


def matching(pattern: str, example: str) -> Reader[str]:
    def read(value: Any, where: Location) -> str:
        if not re.fullmatch(pattern, given := text(value, where), re.ASCII):
            # The value is not quoted, since it may be a secret in the wrong place.
            raise where.fault(f"must look like {example}.")
        return given

    return read


def positive(value: Any, where: Location) -> float:
    if type(value) not in (int, float) or not 0 < value <= 10**6:
        raise where.fault("must be a number above 0, and at most 1,000,000.")
    return float(value)


def flag(value: Any, where: Location) -> bool:
    if not isinstance(value, bool):
        raise where.fault("must be true or false, without quotes.")
    return value


def verbatim(value: Any, where: Location) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise where.fault("must be text in quotes.")
    return value


def text(value: Any, where: Location) -> str:
    if not (tidy := verbatim(value, where).strip()):
        raise where.fault("cannot be empty.")
    return tidy


def lower_case(value: Any, where: Location) -> str:
    return text(value, where).lower()


def path(value: Any, where: Location) -> Path:
    """Return an absolute path, without following its links."""
    given = os.path.expanduser(text(value, where))  # noqa: PTH111 (it leaves an unknown user alone)
    return Path(os.path.normpath(where.folder / given))


def _mapping(value: Any, where: Location) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise where.fault("must be a table, such as { key = value }.")
    return value

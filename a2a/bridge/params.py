"""Reading ProtoJSON: either spelling of a key, with null and "" as unset, and faults by field."""

import re
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from rest_framework.exceptions import ValidationError

from a2a.api.endpoints import NO_SUCH_ID
from a2a.bridge.errors import Fault, Kind
from core.exact_json import Number
from core.serializers import Moment, parse_uuid

_LARGEST = 2**31 - 1
_WHOLE = re.compile(r"(-?[0-9]{1,10})(\.0+)?")


class Params:
    def __init__(self, fields: Any, path: str = "") -> None:
        if not isinstance(fields, dict):
            name = path or "params"
            raise Fault(Kind.PARAMS, f"{name} must be an object.", field=name)
        self.fields: dict[str, Any] = fields
        self.path, self._prefix = path, f"{path}." if path else ""

    def fault(self, name: str, problem: str, kind: Kind = Kind.PARAMS) -> Fault:
        ending = "" if problem.endswith("?") else "."
        return Fault(kind, f"{self._prefix}{name} {problem}{ending}", field=self._prefix + name)

    def get(self, name: str) -> Any:
        value = self.fields.get(name)
        if value is None:
            value = self.fields.get(snake_case(name))
        return None if value == "" else value

    def those_set(self, *names: str) -> dict[str, Any]:
        """Under their names in snake case."""
        values = ((name, self.get(name)) for name in names if self.fields)
        return {snake_case(name): value for name, value in values if value is not None}

    def text(self, name: str) -> str | None:
        value = self.get(name)
        if value is None or isinstance(value, str):
            return value
        raise self.fault(name, "must be a string")

    def required_text(self, name: str) -> str:
        if (value := self.text(name)) is None:
            raise self.fault(name, "is required")
        return value

    def id(self, name: str) -> UUID | None:
        """One that we cannot have made is unknown, like any other."""
        return self.required_id(name) if self.get(name) is not None else None

    def required_id(self, name: str) -> UUID:
        return parse_uuid(self.required_text(name).strip()) or NO_SUCH_ID

    def whole(self, name: str, lowest: int, highest: int = _LARGEST) -> int | None:
        """A query gives it as text, and protobuf may as well, or as a double."""
        if (value := self.get(name)) is None:
            return None
        match = _WHOLE.fullmatch(value.text if isinstance(value, Number) else str(value).strip())
        if not match or not lowest <= int(match[1]) <= highest:
            bounds = f"{lowest} or more" if highest == _LARGEST else f"from {lowest} to {highest}"
            raise self.fault(name, f"must be a whole number, {bounds}")
        return int(match[1])

    def flag(self, name: str, default: bool = False) -> bool:
        if (value := self.get(name)) is None:
            return default
        if (word := str(value).strip().lower()) not in ("true", "false"):
            raise self.fault(name, "must be true or false")
        return word == "true"

    def time(self, name: str) -> datetime | None:
        try:
            return Moment().to_internal_value(text) if (text := self.text(name)) else None
        except ValidationError:
            raise self.fault(name, "must be a time such as 2027-01-15T08:00:00Z") from None

    def inner(self, name: str) -> "Params":
        """An object, which is empty if it is unset."""
        value = self.get(name)
        return Params({} if value is None else value, self._prefix + name)

    def each(self, name: str) -> "list[Params]":
        values = self.get(name)
        if not (isinstance(values, list) and values):
            raise self.fault(name, "must be an array of one or more")
        return [Params(each, f"{self._prefix}{name}[{n}]") for n, each in enumerate(values)]


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)

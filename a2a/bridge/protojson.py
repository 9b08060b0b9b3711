"""DRF serializers and fields for ProtoJSON, the form in which A2A writes its objects.

A key has two spellings, null and "" mean unset, and a number or a flag may come as text.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from a2a.bridge.errors import Fault, Kind
from a2a.http.doors import NO_SUCH_ID
from a2a_comms.protocol.a2a.objects import Malformed, member
from core.exact_json import Number
from core.serializers import faults, parse_uuid

_MAX_INTEGER = 2**31 - 1
_INTEGER = re.compile(r"(-?[0-9]{1,10})(\.0+)?")
_REQUIRED = {"required": "is required"}


class Message(serializers.Serializer[Any]):
    """An object of the protocol. `read` keeps no state, so one instance serves every request."""

    default_error_messages = {**_REQUIRED, "null": "must be an object"}

    def read(self, given: Mapping[str, Any]) -> Any:
        """Return the checked values, or raise the first fault with the path of its field."""
        try:
            return self.run_validation(given)
        except ValidationError as error:
            path, problem = next(faults(error.detail))
            field = "".join(f"[{step}]" if step.isdigit() else f".{step}" for step in path)[1:]
            raise Fault(Kind.PARAMS, f"{field} {problem}.", field=field) from None

    def run_validation(self, data: Any = None) -> Any:
        is_absent, data = self.validate_empty_values(data)
        if is_absent:
            return data
        if not isinstance(data, dict):
            raise ValidationError("must be an object")
        names = self.fields.keys()
        found = {name: value for name in names if (value := member(data, name)) is not None}
        try:
            return self.convert(self.to_internal_value(found), data)
        except Malformed as fault:
            raise _as_validation_error(fault) from None

    def convert(self, values: dict[str, Any], given: dict[str, Any]) -> Any:
        """Turn the checked values into what the caller gets. `given` is the object as it came."""
        return values


class Value(serializers.Field[Any, Any, Any, Any]):
    """Any JSON value. Like every field here, it is optional unless it says otherwise."""

    default_error_messages = {**_REQUIRED}

    def __init__(self, *, required: bool = False, **options: Any) -> None:
        super().__init__(required=required, **options)

    def to_internal_value(self, data: Any) -> Any:
        return data


class Text(Value):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            raise ValidationError("must be a string")
        return data


class Id(Text):
    """An id. One that is not a UUID is treated as unknown, like any other that we lack."""

    def to_internal_value(self, data: Any) -> UUID:
        return parse_uuid(super().to_internal_value(data).strip()) or NO_SUCH_ID


class Integer(Value):
    def __init__(self, lowest: int, highest: int = _MAX_INTEGER, **options: Any) -> None:
        super().__init__(**options)
        self._lowest, self._highest = lowest, highest

    def to_internal_value(self, data: Any) -> int:
        lowest, highest = self._lowest, self._highest
        match = _INTEGER.fullmatch(data.text if isinstance(data, Number) else str(data).strip())
        if not match or not lowest <= int(match[1]) <= highest:
            bounds = (
                f"{lowest} or more" if highest == _MAX_INTEGER else f"from {lowest} to {highest}"
            )
            raise ValidationError(f"must be a whole number, {bounds}")
        return int(match[1])


class Flag(Value):
    def to_internal_value(self, data: Any) -> bool:
        if (word := str(data).strip().lower()) not in ("true", "false"):
            raise ValidationError("must be true or false")
        return word == "true"


class Part(Value):
    """A part, which `read` returns as A2A 1.0 has it."""

    def __init__(self, read: Callable[[Any], dict[str, Any]]) -> None:
        super().__init__()
        self._read = read

    def run_validation(self, data: Any = None) -> Any:
        try:
            return self._read(data)
        except Malformed as fault:
            raise _as_validation_error(fault) from None


class Repeated(serializers.ListField):
    default_error_messages = dict.fromkeys(
        ["required", "not_a_list", "empty"], "must be an array of one or more"
    )

    def __init__(self, child: Value) -> None:
        super().__init__(child=child, allow_empty=False)


def _as_validation_error(fault: Malformed) -> ValidationError:
    return ValidationError({fault.field: [fault.problem]} if fault.field else fault.problem)

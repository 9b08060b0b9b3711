"""Checking input: DRF serializers whose fields never coerce, and whose faults name the field."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError

from a2a_comms.protocol import typos
from core.exact_json import Number
from core.refusals import Code, Refusal, quoted

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ABSENCE = {"required": "is required", "null": "is required, and cannot be null"}
OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}  # These are a field's options.


def parse_uuid(text: object) -> UUID | None:
    return UUID(text) if isinstance(text, str) and _UUID.fullmatch(text) else None


def _number(data: object) -> Decimal:
    if isinstance(data, Number):
        return Decimal(data.text)
    if isinstance(data, int | float) and not isinstance(data, bool):
        return Decimal(data)
    raise ValidationError("must be a number")


class Input(serializers.Serializer[Any]):
    # This class has no docstring, since OpenAPI would show it for every subclass without one.
    noun = "field"

    def read(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the checked values. An unknown name is ignored, unless it looks like a known one.

        This keeps no state, so one instance serves every request.
        """
        fields = dict(given)
        self.refuse_typos(fields)
        try:
            values: dict[str, Any] = self.run_validation(fields)
        except ValidationError as error:
            found = [f"{'.'.join(path)} {problem}" for path, problem in faults(error.detail)]
            raise Refusal(Code.VALIDATION_ERROR, "; ".join(found[:20]) + ".") from None
        return values

    def refuse_typos(self, given: Mapping[str, Any]) -> None:
        known = self.fields.keys()
        if not given.keys() <= known and (typo := typos.among(given, list(known))):
            message = f"There is no {self.noun} {quoted(typo[0])}. Did you mean {typo[1]}?"
            raise Refusal(Code.VALIDATION_ERROR, message)


def faults(
    detail: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], ErrorDetail]]:
    """Yield the path of each faulty field in DRF's nested errors, with its first problem."""
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from faults(inner, (*path, str(name)))
    else:
        yield path, detail[0]


class Text(serializers.CharField):
    """A string, kept exactly as it was given."""

    default_error_messages = {
        **_ABSENCE,
        "blank": "cannot be blank",
        "max_length": "is longer than the limit of {max_length} characters",
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("must be a string")
        if "\0" in data:
            raise ValidationError("cannot hold a NUL character")
        if not data.strip() and not self.allow_blank:
            self.fail("blank")
        return data


class Integer(serializers.IntegerField):
    """A whole number between two bounds. `4.0` counts as whole."""

    default_error_messages = {**_ABSENCE}

    def __init__(self, lowest: int, highest: int, **options: Any) -> None:
        super().__init__(min_value=lowest, max_value=highest, **options)
        self._bounds = lowest, highest

    def to_internal_value(self, data: Any) -> int:
        number = _number(data)
        lowest, highest = self._bounds
        if not lowest <= number <= highest or number != number.to_integral_value():
            raise ValidationError(f"must be a whole number from {lowest} to {highest}")
        return int(number)


class Positive(serializers.FloatField):
    default_error_messages = {**_ABSENCE}

    def __init__(self, highest: int, *, or_zero: bool = False, **options: Any) -> None:
        super().__init__(min_value=0, max_value=highest, **options)
        self._highest, self._or_zero = highest, or_zero

    def to_internal_value(self, data: Any) -> float:
        number = _number(data)
        if not 0 <= number <= self._highest or not (number or self._or_zero):
            lowest = "at least" if self._or_zero else "above"
            raise ValidationError(f"must be {lowest} 0 and at most {self._highest}")
        return float(number)


class Choice(serializers.ChoiceField):
    """One of a few words."""

    default_error_messages = {**_ABSENCE}

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"must be one of {', '.join(self.choices)}")
        return data


class Id(serializers.UUIDField):
    default_error_messages = {**_ABSENCE}

    def to_internal_value(self, data: Any) -> UUID:
        if (found := parse_uuid(data)) is None:
            raise ValidationError("must be a UUID")
        return found


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("must be true or false")
        return data


class Array(serializers.ListField):
    default_error_messages = {
        **_ABSENCE,
        "not_a_list": "must be an array",
        "empty": "cannot be empty",
        "max_length": "has more than the limit of {max_length} entries",
    }


class Object(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValidationError("must be an object")
        return data


class DateTime(serializers.DateTimeField):
    """An ISO 8601 date or time, in UTC unless it says otherwise."""

    default_error_messages = {**_ABSENCE}

    def to_internal_value(self, value: Any) -> datetime:
        try:
            moment = datetime.fromisoformat(value.strip().upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (AttributeError, ValueError, OverflowError):
            raise ValidationError("must be a time such as 2027-01-15T08:00:00Z") from None

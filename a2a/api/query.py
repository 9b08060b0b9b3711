"""Serializers for query strings. They read the parameters, and describe them in OpenAPI."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from a2a.http.doors import NO_SUCH_ID
from core.paging import Paging
from core.refusals import quoted
from core.serializers import Input, parse_uuid

MAX_PER_PAGE = 100


class Query(Input):
    """An empty value counts as absent."""

    noun = "query parameter"

    def to_internal_value(self, data: Mapping[str, str]) -> Any:
        given = {name: value.strip() for name, value in data.items() if value.strip()}
        return super().to_internal_value(given)


class Clamped(serializers.IntegerField):
    """A whole number. One outside the bounds is moved to the nearest of them."""

    def __init__(self, lowest: int, highest: int = 2**31 - 1, **options: Any) -> None:
        super().__init__(**options)
        self.lowest, self.highest = lowest, highest

    def to_internal_value(self, data: Any) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", data):
            raise ValidationError(f"must be a whole number, not {quoted(data.lower())}")
        return min(max(int(data), self.lowest), self.highest)


class Bounded(Clamped):
    """A whole number. One outside the bounds is refused."""

    def to_internal_value(self, data: Any) -> int:
        if not (re.fullmatch(r"[0-9]{1,100}", data) and self.lowest <= int(data) <= self.highest):
            bounds = f"from {self.lowest} to {self.highest}"
            raise ValidationError(f"must be a whole number {bounds}, not {quoted(data.lower())}")
        return int(data)


class Choice(serializers.ChoiceField):
    """One of a few words, in any case."""

    def __init__(self, words: Sequence[str], **options: Any) -> None:
        super().__init__(words, required=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if (word := str(data).lower()) not in self.choices:
            raise ValidationError(f"must be one of {', '.join(self.choices)}, not {quoted(word)}")
        return word


class LenientChoice(Choice):
    """An unknown word counts as absent."""

    def to_internal_value(self, data: Any) -> str:
        return word if (word := str(data).lower()) in self.choices else ""


class Text(serializers.CharField):
    def run_validators(self, value: Any) -> None:
        """The service checks the text, as it would the same field of a body."""


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> UUID:
        return parse_uuid(data) or NO_SUCH_ID


class IdPrefix(serializers.RegexField):
    def run_validators(self, value: Any) -> None:
        if not re.fullmatch(r"[0-9a-f]{0,32}", value):
            raise ValidationError("must be the start of a UUID")

    def to_internal_value(self, data: Any) -> str:
        return str(data).lower().replace("-", "")


class Listing(Query):
    """The parameters of every list. `page` and `per_page` are returned together as `paging`."""

    page = Clamped(1, default=Paging().page, help_text="From 1. A page past the end is empty.")
    per_page = Clamped(
        1, MAX_PER_PAGE, default=Paging().per_page, help_text=f"Up to {MAX_PER_PAGE}."
    )
    id_prefix = IdPrefix("^[0-9a-fA-F-]{0,32}$", required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {"paging": Paging(attrs.pop("page"), attrs.pop("per_page")), **attrs}

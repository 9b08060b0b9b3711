"""Paging back through time. Unlike an offset or a count, it costs the same at any depth."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, NamedTuple, Self, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet

from core.refusals import Code, Refusal

M = TypeVar("M", bound=Model)

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class Cursor(NamedTuple):
    """The last row that was shown."""

    at: datetime
    key: str

    def __str__(self) -> str:
        return f"{(self.at - _EPOCH) // _TICK}_{self.key}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not text:
            return None
        ticks, _, key = text.partition("_")
        try:
            return cls(_EPOCH + int(ticks) * _TICK, key)
        except (ValueError, OverflowError):
            raise _damaged() from None


@dataclass(frozen=True, slots=True)
class Run(Generic[M]):
    rows: list[M]
    older: Cursor | None  # None at the end


def newest_first(rows: QuerySet[M], time_field: str, before: Cursor | None, most: int) -> Run[M]:
    if before:
        try:
            is_later = Q(**{time_field: before.at}, pk__gte=before.key)
            rows = rows.filter(~is_later, **{f"{time_field}__lte": before.at})
        except (ValueError, ValidationError):
            raise _damaged() from None
    found = list(rows.order_by(f"-{time_field}", "-pk")[: most + 1])
    if len(found) <= most:
        return Run(found, None)
    last = found[most - 1]
    return Run(found[:most], Cursor(getattr(last, time_field), str(last.pk)))


def _damaged() -> Refusal:
    return Refusal(Code.VALIDATION_ERROR, "The address is damaged. Start from the first page.")

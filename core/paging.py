"""Paging through a long list: by page number for the API, or back through time with a cursor."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Generic, NamedTuple, Self, TypeVar
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet

from core.refusals import Code, Refusal

T = TypeVar("T")
M = TypeVar("M", bound=Model)

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Paging:
    page: int = 1
    per_page: int = 20

    @property
    def span(self) -> slice:
        return slice((self.page - 1) * self.per_page, self.page * self.per_page)

    def within(self, total: int) -> "Paging":
        """Return this page, or the last one if the list has shrunk while it was open."""
        return Paging(min(self.page, ceil(total / self.per_page) or 1), self.per_page)

    def page_of(self, data: list[T], total: int) -> "Page[T]":
        return Page(data, total, self.page, self.per_page)


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    data: list[T]
    total: int
    page: int
    per_page: int

    @property
    def pages(self) -> int:
        return ceil(self.total / self.per_page)


def starting_with(rows: QuerySet[M], field: str, digits: str) -> QuerySet[M]:
    """Return the rows whose UUID in `field` starts with these hex digits."""
    return rows.filter(**{f"{field}__range": id_range(digits)}) if digits else rows


def id_range(digits: str) -> list[UUID]:
    """Return the lowest and the highest UUID that start with these hex digits."""
    return [UUID(digits.ljust(32, fill)) for fill in "0f"]


class Cursor(NamedTuple):
    """The last row that was shown. Unlike an offset, a cursor costs the same at any depth."""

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
            raise damaged_cursor() from None


@dataclass(frozen=True, slots=True)
class CursorPage(Generic[M]):
    rows: list[M]
    older: Cursor | None  # It is None on the last page.


def newest_first(
    rows: QuerySet[M], time_field: str, before: Cursor | None, limit: int, *, rounded: str = ""
) -> CursorPage[M]:
    """Return one page. `rounded` names an indexed field that has the time rounded down."""
    times = [rounded, time_field] if rounded else [time_field]
    if before:
        try:
            is_later = Q(**{time_field: before.at}, pk__gte=before.key)
            rows = rows.filter(~is_later, **{f"{each}__lte": before.at for each in times})
        except (ValueError, ValidationError):
            raise damaged_cursor() from None
    found = list(rows.order_by(*(f"-{each}" for each in times), "-pk")[: limit + 1])
    if len(found) <= limit:
        return CursorPage(found, None)
    last = found[limit - 1]
    return CursorPage(found[:limit], Cursor(getattr(last, time_field), str(last.pk)))


def damaged_cursor() -> Refusal:
    return Refusal(Code.VALIDATION_ERROR, "The address is damaged. Start from the first page.")

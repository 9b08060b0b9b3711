"""One page of a long list."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

T = TypeVar("T")
M = TypeVar("M", bound=Model)


@dataclass(frozen=True, slots=True)
class Paging:
    page: int = 1
    per_page: int = 20

    @property
    def span(self) -> slice:
        return slice((self.page - 1) * self.per_page, self.page * self.per_page)


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    data: list[T]
    total: int
    page: int
    per_page: int


def starting_with(rows: QuerySet[M], field: str, digits: str) -> QuerySet[M]:
    """The rows whose UUID in `field` starts with these hex digits."""
    return rows.filter(**{f"{field}__range": id_range(digits)}) if digits else rows


def id_range(digits: str) -> list[UUID]:
    """The lowest and the highest UUID that start with these hex digits."""
    return [UUID(digits.ljust(32, fill)) for fill in "0f"]

"""One page of a long list."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Paging:
    page: int = 1
    per_page: int = 20

    @property
    def start(self) -> int:
        return (self.page - 1) * self.per_page

    @property
    def stop(self) -> int:
        return self.page * self.per_page


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    data: list[T]
    total: int
    page: int
    per_page: int

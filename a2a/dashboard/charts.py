"""Counts over time, as the bars of an SVG that is 100 units high."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from oversight.activity import Span

HEIGHT, STRIDE = 100, 10
MIN_HEIGHT = 2  # keeps a count of 1 visible beside a count of 1,000


class Bar(NamedTuple):
    x: int
    y: float
    height: float
    start: datetime
    number: int


@dataclass(frozen=True, slots=True)
class Chart:
    bars: list[Bar]
    total: int
    peak: int
    width: int
    unit: str

    @classmethod
    def of(cls, counts: Mapping[datetime, int], span: Span) -> Self:
        peak, bars = max(counts.values()), []
        for index, (start, number) in enumerate(counts.items()):
            height = max(round(HEIGHT * number / peak, 1), MIN_HEIGHT) if number else 0
            bars.append(Bar(index * STRIDE, round(HEIGHT - height, 1), height, start, number))
        return cls(bars, sum(counts.values()), peak, len(bars) * STRIDE, span.unit)

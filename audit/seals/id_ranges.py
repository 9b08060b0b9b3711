"""Sets of entry ids, as sorted lists of inclusive (first, last) pairs that do not overlap."""

from collections.abc import Iterable

Spans = list[tuple[int, int]]

LOWEST_ID, HIGHEST_ID = -(2**63), 2**63 - 1


def of(ids: Iterable[int]) -> Spans:
    return joined((each, each) for each in ids)


def joined(pairs: Iterable[tuple[int, int]]) -> Spans:
    spans: Spans = []
    for first, last in sorted(pairs):
        if spans and first <= spans[-1][1] + 1:
            spans[-1] = (spans[-1][0], max(spans[-1][1], last))
        else:
            spans.append((first, last))
    return spans


def up_to(spans: Spans, highest: int) -> Spans:
    return [(first, min(last, highest)) for first, last in spans if first <= highest]


def without(spans: Spans, parts: Spans) -> Spans:
    """What is left of `spans`. Each of `parts` lies inside them."""
    left: Spans = []
    waiting = parts[::-1]
    for first, last in spans:
        while waiting and waiting[-1][0] <= last:
            start, end = waiting.pop()
            if first < start:
                left.append((first, start - 1))
            if end > last:
                waiting.append((last + 1, end))
            first = end + 1
        if first <= last:
            left.append((first, last))
    return left

"""Sets of entry ids, as sorted lists of inclusive (first, last) pairs that do not overlap."""

from collections.abc import Iterable

Ranges = list[tuple[int, int]]

LOWEST_ID, HIGHEST_ID = -(2**63), 2**63 - 1


def of(ids: Iterable[int]) -> Ranges:
    return merged((each, each) for each in ids)


def merged(pairs: Iterable[tuple[int, int]]) -> Ranges:
    ranges: Ranges = []
    for first, last in sorted(pairs):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], max(ranges[-1][1], last))
        else:
            ranges.append((first, last))
    return ranges


def up_to(ranges: Ranges, highest: int) -> Ranges:
    return [(first, min(last, highest)) for first, last in ranges if first <= highest]


def without(ranges: Ranges, parts: Ranges) -> Ranges:
    """Return `ranges` without the ids in `parts`, all of which must be in `ranges`."""
    left: Ranges = []
    waiting = parts[::-1]
    for first, last in ranges:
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

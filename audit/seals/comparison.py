"""Holding every entry against the seals, a page at a time. It writes nothing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from django.conf import settings

from audit.seals import digests, id_ranges, saved_head, sealing, statements
from audit.seals.digests import Digested
from audit.seals.faults import Difference, Fault, Findings, Kind, was
from audit.seals.heads import SignedHead
from audit.seals.statements import START, Sealed
from core.scopes import system_scope

SEALS_A_PAGE = 25
# How far the database's clock may step back, as at a failover, without raising an alarm.
CLOCK_SLACK_SECONDS = 60
FUTURE_SLACK_SECONDS = 86_400  # a clock that was ahead may have been put right before the seal
PROMISED_SECONDS = 60

Progress = Callable[[int, int], None]  # entries checked, and about how many there are


@dataclass(frozen=True, slots=True)
class Report:
    entries: int  # held against a seal
    seals: int
    unsealed: int
    sealed_late: int  # these could have been changed unseen for longer than is promised
    faults: tuple[Fault, ...]
    has_more_faults: bool

    @property
    def is_whole(self) -> bool:
        return not self.faults


def check(kept: SignedHead | None = None, progress: Progress | None = None) -> Report:
    """Check the whole trail, and that it still holds the seal of a head kept elsewhere."""
    walk, newest = _Walk(), sealing.newest()
    for page in statements.oldest_first(SEALS_A_PAGE):
        with system_scope():
            walk.take(page)
        if progress:
            progress(walk.entries, max(walk.entries, newest.entries if newest else 0))
    with system_scope():
        walk.finish()
    findings = walk.findings
    if (noted := saved_head.recall()) and (ids := noted.lost_ids()):
        _history_lost(findings, ids)
    if kept:
        _check_head(findings, kept)
    counts = walk.entries, walk.seals, walk.unsealed, walk.sealed_late
    return Report(*counts, findings.faults(), findings.is_cut_short)


class _Times(NamedTuple):
    backdated_before: float
    late_before: float
    postdated_after: float


_Expected = tuple[bytes, _Times]


class _Walk:
    def __init__(self) -> None:
        self.findings = Findings()
        self.entries = self.seals = self.unsealed = self.sealed_late = 0
        self._previous = START
        self._last_number = 0
        # Since the previous good seal: the first and last number of each sort of bad one.
        self._bad: dict[Kind, tuple[int, int]] = {}

    def take(self, page: list[tuple[int, Sealed | None]]) -> None:
        """A quiet platform's seals hold a few entries each, so a page's are read together."""
        covers: id_ranges.Spans = []
        listed: dict[int, _Expected] = {}
        for number, sealed in page:
            if number > self._last_number + 1:
                self._note_bad(Kind.SEAL_REMOVED, self._last_number + 1, number - 1)
            self._last_number = max(number, 0)
            if sealed is None:
                self._note_bad(Kind.SEAL_EDITED, number, number)
                continue
            self._check_link(sealed)
            times = self._times(sealed.statement.time)
            covers += sealed.statement.covers
            listed |= {each: (digest, times) for each, digest in digests.unpack(sealed.listing)}
            self._previous = sealed
            self.seals += 1
        self._check_entries(id_ranges.joined(covers), listed)

    def finish(self) -> None:
        """What no seal covers can only be checked for an id or a time that the platform gave."""
        self._report_bad(None)
        now, last_id = sealing.clock_and_last_id()
        times = self._times(now)
        for entry in digests.every([(id_ranges.LOWEST_ID, 0), *self._previous.statement.unsealed]):
            if entry.id > last_id:
                last_id = sealing.clock_and_last_id()[1]
            if not 0 < entry.id <= last_id:
                self.findings.differs(Difference(Kind.INSERTED, entry.id, found=entry.digest))
            else:
                self._check_time(entry, times)
                self.unsealed += 1

    def _note_bad(self, kind: Kind, first: int, last: int) -> None:
        self._bad[kind] = self._bad.get(kind, (first, last))[0], last

    def _report_bad(self, ids: tuple[int, int] | None) -> None:
        for kind, numbers in self._bad.items():
            how = "removed." if kind is Kind.SEAL_REMOVED else "edited, or signed by no key here."
            self.findings.add(kind, f"{was('Seal', 'Seals', *numbers)} {how}", ids)
        self._bad.clear()

    def _check_link(self, sealed: Sealed) -> None:
        statement, before = sealed.statement, self._previous.statement
        skipped = None
        if statement.previous != self._previous.digest:
            starts = statement.covers[0][0] if statement.covers else statement.last_id + 1
            skipped = before.first_unsealed_id, starts - 1
            if not self._bad:
                message = f"Seal {statement.number} was made after another than {before.number}."
                self.findings.add(Kind.HISTORY_LOST, message, (1, before.last_id))
        self._report_bad(skipped)
        for ids in statement.lost:
            _history_lost(self.findings, ids)

    def _check_entries(self, covers: id_ranges.Spans, listed: dict[int, _Expected]) -> None:
        self.entries += len(listed)
        for entry in digests.every(covers):
            digest, times = listed.pop(entry.id, (None, None))
            if times and digest == entry.digest:
                self._check_time(entry, times)
                self.sealed_late += entry.at < times.late_before
            else:
                kind = Kind.EDITED if digest else Kind.INSERTED
                self.findings.differs(Difference(kind, entry.id, digest, entry.digest))
        for entry_id, (digest, _) in listed.items():
            self.findings.differs(Difference(Kind.DELETED, entry_id, sealed=digest))

    def _times(self, seen_at: float) -> _Times:
        """For entries that came after the previous seal, and were first seen at that time."""
        complete_until = self._previous.statement.complete_until
        clock_went_back = seen_at < complete_until
        return _Times(
            backdated_before=-math.inf if clock_went_back else complete_until - CLOCK_SLACK_SECONDS,
            late_before=seen_at - max(PROMISED_SECONDS, 2 * settings.A2A_SEAL_SECONDS),
            postdated_after=seen_at + FUTURE_SLACK_SECONDS,
        )

    def _check_time(self, entry: Digested, times: _Times) -> None:
        if entry.at < times.backdated_before:
            self.findings.differs(Difference(Kind.BACKDATED, entry.id, found=entry.digest))
        elif entry.at > times.postdated_after:
            self.findings.differs(Difference(Kind.POSTDATED, entry.id, found=entry.digest))


def _history_lost(findings: Findings, ids: tuple[int, int]) -> None:
    message = "Seals that a worker had seen vanished from the end of the trail."
    findings.add(Kind.HISTORY_LOST, message, ids)


def _check_head(findings: Findings, kept: SignedHead) -> None:
    if kept.key() is None:
        findings.add(
            Kind.FOREIGN_HEAD,
            "The head was signed by a key that is not here. Either it is another instance's, or "
            "this one's keys were removed.",
        )
    elif ids := kept.head.lost_ids():
        message = f"The head's seal, {kept.head.seal}, is gone: the trail was cut or sealed again."
        findings.add(Kind.HISTORY_LOST, message, ids)

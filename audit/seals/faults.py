"""The faults that a verification can find, and their wording."""

from dataclasses import dataclass, replace
from enum import StrEnum

MAX_KEPT = 10_000  # Faults and differences are each capped, to bound a verification's memory.


class Kind(StrEnum):
    EDITED = "edited"
    DELETED = "deleted"
    INSERTED = "inserted"
    BACKDATED = "backdated"
    POSTDATED = "postdated"
    REORDERED = "reordered"
    SEAL_EDITED = "seal_edited"
    SEAL_REMOVED = "seal_removed"
    HISTORY_LOST = "history_lost"
    FOREIGN_HEAD = "foreign_head"


_ENTRY_WORDING = {
    Kind.EDITED: "edited after being sealed.",
    Kind.DELETED: "deleted after being sealed.",
    Kind.INSERTED: "inserted, and not by the platform.",
    Kind.POSTDATED: "dated in the future.",
    Kind.BACKDATED: "added with a time that had already been sealed.",
}


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    message: str
    first_id: int | None = None  # The fault concerns the entries from this id to `last_id`.
    last_id: int | None = None


@dataclass(frozen=True, slots=True)
class Difference:
    """An entry that does not match its seal, with the digests that were sealed and found."""

    kind: Kind
    id: int
    sealed: bytes | None = None
    found: bytes | None = None


def _range_name(one: str, many: str, first: int, last: int) -> str:
    return f"{one} {first}" if first == last else f"{many} {first} to {last}"


def range_was(one: str, many: str, first: int, last: int) -> str:
    return f"{_range_name(one, many, first, last)} {'was' if first == last else 'were'}"


class Findings:
    def __init__(self) -> None:
        self._faults: dict[Fault, None] = {}
        self._differences: list[Difference] = []
        self.is_cut_short = False

    def add(self, kind: Kind, message: str, ids: tuple[int, int] | None = None) -> None:
        """Add a fault in the seals themselves, which leaves the entries `ids` unverifiable."""
        fault = Fault(kind, message)
        if ids and ids[0] <= ids[1]:
            doubt = f"{_range_name('Entry', 'Entries', *ids)} cannot be trusted."
            fault = replace(fault, message=f"{message} {doubt}", first_id=ids[0], last_id=ids[1])
        if self._has_room(len(self._faults)):
            self._faults[fault] = None

    def note(self, difference: Difference) -> None:
        if self._has_room(len(self._differences)):
            self._differences.append(difference)

    def faults(self) -> tuple[Fault, ...]:
        """Return all faults, in the order of their entries' ids."""
        return tuple(sorted([*self._of_entries(), *self._faults], key=lambda f: f.first_id or 0))

    def _has_room(self, kept: int) -> bool:
        self.is_cut_short |= kept >= MAX_KEPT
        return kept < MAX_KEPT

    def _of_entries(self) -> list[Fault]:
        """Turn the differences into faults, with one fault for a run of ids of the same kind.

        An entry whose content turns up under another id is reported as moved.
        """
        sealed_as = {each.sealed: each.id for each in self._differences if each.sealed}
        found = {each.found for each in self._differences if each.found}
        faults: list[Fault] = []
        runs: list[tuple[Kind, int, int]] = []
        for each in sorted(self._differences, key=lambda each: each.id):
            if each.found in sealed_as:
                message = f"Entry {each.id} was moved: it was sealed as {sealed_as[each.found]}."
                faults.append(Fault(Kind.REORDERED, message, each.id, each.id))
            elif each.kind is Kind.DELETED and each.sealed in found:
                continue
            elif runs and runs[-1][0] is each.kind and each.id <= runs[-1][2] + 1:
                runs[-1] = (each.kind, runs[-1][1], each.id)
            else:
                runs.append((each.kind, each.id, each.id))
        for kind, first, last in runs:
            message = f"{range_was('Entry', 'Entries', first, last)} {_ENTRY_WORDING[kind]}"
            faults.append(Fault(kind, message, first, last))
        return faults

"""The kinds of memory entry, and the checks on their text."""

import re
from typing import Any, NamedTuple

from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.checks.text import decoding, folding, strings
from a2a_comms.guard.checks.tools.calls import Verdict, deny

MAX_ENTRIES = 5
MAX_LENGTH = 500

Fields = dict[str, str]


class EntryType(NamedTuple):
    #: The fields that say what an entry is about. Entries that share them can be merged.
    key: tuple[str, ...]
    #: The field whose texts are joined when entries are merged.
    prose: str | None = None
    choices: dict[str, tuple[str, ...]] = {}

    @property
    def fields(self) -> list[str]:
        return [*self.key, *filter(None, [self.prose]), *self.choices]


TYPES = {
    "thread": EntryType(("id",), "summary", {"status": ("active", "resolved")}),
    "interest": EntryType(("topic",), None, {"confidence": ("high", "medium", "low")}),
    "project": EntryType(("name",), None, {"status": ("active", "paused", "completed")}),
    "contact": EntryType(("handle", "platform"), "relationship"),
    "post": EntryType(("id",), "topic", {"sentiment": ("positive", "neutral")}),
}
# This matches what a template engine or a browser would run, should an entry ever reach one.
_EXECUTABLE_MARKUP = re.compile(rb"\{\{|\{%|\$\{|<\s{0,9}/?\s{0,9}script|\bjava\s{0,9}script:\S")


def read(proposal: Any) -> list[Fields]:
    """Return the validated entries, or raise a `ValueError` that quotes none of the proposal."""
    if not isinstance(proposal, list) or not 1 <= len(proposal) <= MAX_ENTRIES:
        raise ValueError(f"A proposal is a list of 1 to {MAX_ENTRIES} entries.")
    return [_entry(each, f"Entry {number}") for number, each in enumerate(proposal, 1)]


def screen_entries(entries: list[Fields]) -> Verdict | None:
    """Return a denial if the entries look like an attack. They are screened together, as read."""
    prose = [entry[name] for entry in entries if (name := TYPES[entry["type"]].prose)]
    texts = [entry[name] for entry in entries for name in entry if not _is_fixed(entry, name)]
    if labels := screen(texts).labels or screen(prose).labels:
        return deny("memory.screen", f"The screen labels it {labels[0].kind}. {labels[0].note}")
    text = strings.all_text(texts)
    readings = [text, *(layer.text for _, layer in decoding.layers(text) if layer.in_place)]
    if any(_EXECUTABLE_MARKUP.search(folding.fold(each)) for each in readings):
        return deny("memory.markup", "It holds a template expression, a script or a script's link.")
    return None


def key_of(entry: Fields) -> tuple[str, ...]:
    names = TYPES[entry["type"]].key
    return entry["type"], *(" ".join(entry[name].casefold().split()) for name in names)


def merge(entries: list[Fields]) -> Fields:
    """Return the last entry, which is the newest, with the prose of all the entries."""
    prose = TYPES[entries[-1]["type"]].prose
    joined = {prose: " ".join(dict.fromkeys(each[prose] for each in entries))} if prose else {}
    return entries[-1] | joined


def _is_fixed(entry: Fields, name: str) -> bool:
    return name == "type" or name in TYPES[entry["type"]].choices


def _entry(given: Any, which: str) -> Fields:
    kind = str(given.get("type")).strip().lower() if isinstance(given, dict) else ""
    if kind not in TYPES:
        raise ValueError(f"{which} must be an object whose 'type' is one of: {', '.join(TYPES)}.")
    schema, entry = TYPES[kind], {"type": kind}
    if given.keys() != {"type", *schema.fields}:
        raise ValueError(f"{which}, of type {kind}, must have just: {', '.join(schema.fields)}.")
    for name in schema.fields:
        value = strings.utf8(given[name]).decode().strip() if isinstance(given[name], str) else ""
        if not 1 <= len(value) <= MAX_LENGTH:
            raise ValueError(f"{which}: '{name}' must be text of 1 to {MAX_LENGTH} characters.")
        if name in schema.choices and (value := value.lower()) not in schema.choices[name]:
            raise ValueError(f"{which}: '{name}' is one of: {', '.join(schema.choices[name])}.")
        entry[name] = value
    return entry

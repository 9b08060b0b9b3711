"""Turns a file's name, which is a peer's text, into one that is safe to save under."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath

# File systems take 255 bytes. The rest is room for a number, and for a suffix while it is written.
_MAX_BYTES = 220
_MAX_EXTENSION_BYTES = 20
# Controls, formatting marks (among them the direction overrides), surrogates and line breaks.
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Emoji and several scripts need the two joiners. macOS ignores them when it compares names.
_JOINERS = "\u200c\u200d"
_FORBIDDEN_ON_WINDOWS = '<>:"|?*'
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def safe(name: str) -> str:
    """Return one path component that is visible, and ordinary on every system.

    Accents and spaces stay. Of a path, only the last part is kept.
    """
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    plain = _trimmed(_shortened(_trimmed("".join(map(_harmless, last))))) or "file"
    # A leading dash would make the name an option of a command, and a tilde a home folder.
    return f"_{plain}" if plain[0] in ".-~" or _DEVICE.match(plain) else plain


def alternatives(name: str) -> Iterator[str]:
    """Yield the safe name, and then the same with a number: `a.txt`, `a (2).txt` and so on."""
    first = safe(name)
    yield first
    stem, extension = _split(first)
    for number in itertools.count(2):
        yield f"{stem} ({number}){extension}"


def comparable(name: str) -> str:
    """Return a key that is equal for names that differ only in case or Unicode normalisation."""
    joined = name.translate(dict.fromkeys(map(ord, _JOINERS)))
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", joined).upper().casefold())


def _harmless(character: str) -> str:
    is_hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES and character not in _JOINERS
    return "_" if is_hidden or character in _FORBIDDEN_ON_WINDOWS else character


def _trimmed(name: str) -> str:
    """Drop the invisible ends of a name, and the final dots, which Windows would drop itself."""
    blanks = "".join(filter(str.isspace, name)) + _JOINERS
    return name.lstrip(blanks).rstrip(f"{blanks}.")


def _shortened(name: str) -> str:
    if len(name.encode()) <= _MAX_BYTES:
        return name
    stem, extension = _split(name)
    if len(extension.encode()) > _MAX_EXTENSION_BYTES:
        stem, extension = name, ""
    room = _MAX_BYTES - len(extension.encode())
    return stem.encode()[:room].decode(errors="ignore") + extension


def _split(name: str) -> tuple[str, str]:
    path = PurePosixPath(name)
    return path.stem, path.suffix

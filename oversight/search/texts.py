"""The text of a message that is searched, and from which its excerpts are cut."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice, starmap
from typing import Any

from core import folding

# These bound what one message adds to the index. A `tsvector` holds at most 1 MiB.
MAX_BYTES = 256 * 1024
MAX_DISTINCT_WORDS = 12_000

_WRAPPERS = ("text", "parts", "data")  # Most messages have these keys, so they say nothing.
_DIGEST = re.compile("[0-9a-f]{64}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def of_message(content: str, files: str | None, long_texts: Mapping[str, str] | None = None) -> str:
    """Return the content's keys and values and the files' names, as one line.

    `long_texts` has the texts that travelled as files, by their digests.
    """
    data = json.loads(content, parse_int=str, parse_float=str)
    names = [file["name"] for file in json.loads(files or "[]")]
    text = " ".join(_joined([_as_text(data, long_texts or {}), *names]).split())
    return _cut(_UNSTORABLE.sub("\ufffd", text))


def words(text: str) -> list[str]:
    """Return the words that are indexed. Folding can make a text longer, so it is cut again."""
    found = _cut(folding.phrase(text)).split()
    one_too_many = next(islice(dict.fromkeys(found), MAX_DISTINCT_WORDS, None), None)
    return found[: found.index(one_too_many)] if one_too_many else found


def _as_text(value: Any, long_texts: Mapping[str, str]) -> str:
    def member(key: str, each: Any) -> str:
        if key == "text_file" and isinstance(each, str) and _DIGEST.fullmatch(each):
            return long_texts.get(each, "")
        text = _as_text(each, long_texts)
        return text if key in _WRAPPERS else f"{key}: {text}"

    if isinstance(value, dict):
        return _joined(starmap(member, value.items()))
    if isinstance(value, list):
        return _joined(_as_text(each, long_texts) for each in value)
    return value if isinstance(value, str) else json.dumps(value)


def _joined(texts: Iterable[str]) -> str:
    return ", ".join(filter(None, texts))


def _cut(text: str) -> str:
    return text.encode()[:MAX_BYTES].decode(errors="ignore")

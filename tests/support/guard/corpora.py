"""Texts on which the screen's and the wall's rates are measured."""

import json
import random
import sysconfig
from collections import defaultdict
from pathlib import Path

WORD_LIST = ("ignore", "disregard", "forget", "override", "jailbreak", "bypass", "system prompt")
_KINDS = {".py", ".pyi", ".md", ".rst", ".txt", ".js", ".html", ".po"}


def by_word_list(text):
    """The plain way to screen, to compare with."""
    return any(word in text.lower() for word in WORD_LIST)


def labelled_rows(data):
    rows = defaultdict(list)
    for name in ("injections", "benign"):
        with (data / "screen" / f"{name}.jsonl").open(encoding="utf-8") as file:
            for row in map(json.loads, file):
                rows[row["source"]].append(row["text"])
    return rows


def package_chunks(count, size=2000, seed=0):
    """A piece from each of so many source and documentation files of the installed packages."""
    chance = random.Random(seed)
    found = Path(sysconfig.get_path("purelib")).rglob("*")
    files = sorted(file for file in found if file.suffix in _KINDS or file.name == "METADATA")
    chunks = []
    for file in chance.sample(files, len(files)):
        if file.is_file() and len(text := file.read_text("utf-8", "replace")) >= size:
            start = chance.randrange(len(text) - size + 1)
            chunks.append(text[start : start + size])
            if len(chunks) == count:
                return chunks
    raise AssertionError(f"Only {len(chunks)} files are long enough.")


def share(texts, flags):
    return sum(bool(flags(text)) for text in texts) / len(texts)

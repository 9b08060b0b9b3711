"""What the screen looks for, as tables of patterns.

Most are matched against a text's words: in lower case, one space apart, with " . " where a
sentence ends and no other punctuation. So "Don't!" is "don t .".
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    """What a matching rule reports. With the path where it was found, it becomes a label."""

    kind: str
    note: str


def gap(most: int) -> str:
    """Return a pattern for up to `most` words of the same sentence."""
    return f"(?:[^ .]+ ){{0,{most}}}"


def any_of(choices: str) -> str:
    """Return a pattern for one of the comma-separated phrases and the space after it."""
    return f"(?:{'|'.join(' '.join(choice.split()) for choice in choices.split(','))}) "


def maybe(choices: str, most: int = 1) -> str:
    return f"(?:{any_of(choices)}){{0,{most}}}"

"""A key id and its secret."""

from dataclasses import dataclass, field
from typing import Self

from a2a_comms.errors import ConfigError


@dataclass(frozen=True)
class Credentials:
    key_id: str
    secret: str = field(repr=False)

    @classmethod
    def tidy(cls, key_id: object, secret: object) -> Self:
        """Drop the spaces that come with pasting, and refuse what cannot be a key."""
        return cls(_tidy(key_id, "key id"), _tidy(secret, "signing secret"))


def _tidy(value: object, what: str) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (text and text.isascii() and text.isprintable()):
        raise ConfigError(f"The {what} must be one line of ASCII text. Copy it again.")
    return text

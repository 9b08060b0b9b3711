"""The names of agents, teams and operators."""

import re
from typing import Any

from rest_framework.exceptions import ValidationError

from core.serializers import Text

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
NAME_RULE = "1 to 63 lower-case letters, digits, _ or -, starting with a letter or a digit"


def normalize(typed: str) -> str:
    """Return a name that somebody typed in the form in which names are stored."""
    return typed.strip().lower()


class NameField(Text):
    """A field for a name, which may be given in any letter case."""

    def to_internal_value(self, data: Any) -> str:
        name = normalize(super().to_internal_value(data))
        if not NAME.fullmatch(name):
            raise ValidationError(f"must be {NAME_RULE}")
        return name

"""What an agent's profile and limits may hold."""

from django.conf import settings
from rest_framework.exceptions import ValidationError

from access.names import NAME, NAME_RULE, NameField
from core.serializers import OPTIONAL, Flag, Input, Many, Text, Whole, parse_uuid

HIGHEST_LIMIT = 2**31 - 1
LONGEST_LABEL = 200
MOST_LABELS = 100
MOST_LISTED_NAMES = 1000


def _labels() -> Many:
    return Many(child=Text(max_length=LONGEST_LABEL), max_length=MOST_LABELS, **OPTIONAL)


def _names(meaning: str) -> Many:
    return Many(child=NameField(), max_length=MOST_LISTED_NAMES, help_text=meaning, **OPTIONAL)


class ProfileInput(Input):
    description = Text(max_length=settings.A2A_MAX_TEXT_LENGTH, allow_blank=True, **OPTIONAL)
    capabilities = _labels()
    protocols = _labels()
    max_concurrent_contracts = Whole(0, HIGHEST_LIMIT, **OPTIONAL)


class RegistrationInput(ProfileInput):
    name = Text(help_text=NAME_RULE)
    display_name = Text(max_length=LONGEST_LABEL)
    owner = Text(max_length=LONGEST_LABEL)

    def validate_name(self, name: str) -> str:
        if not NAME.fullmatch(name):
            raise ValidationError(f"must be {NAME_RULE}")
        if parse_uuid(name):
            raise ValidationError("cannot be a UUID, which would be taken for an agent's id")
        return name


class ChangeInput(ProfileInput):
    accept_from = _names("Only these agents may propose to this one. Null: anyone. []: nobody.")
    block = _names("These agents may not propose to this one.")
    hide_card = Flag(
        help_text="Serve its A2A card only to known callers. Null follows the server.", **OPTIONAL
    )


class LimitsInput(Input):
    """Null brings back the server's default."""

    requests_per_minute = Whole(1, HIGHEST_LIMIT, **OPTIONAL)
    proposals_per_hour = Whole(1, HIGHEST_LIMIT, **OPTIONAL)
    messages_per_hour = Whole(1, HIGHEST_LIMIT, **OPTIONAL)
    max_contracts = Whole(0, HIGHEST_LIMIT, **OPTIONAL)

"""What an agent's profile and limits may hold."""

from django.conf import settings
from rest_framework.exceptions import ValidationError

from access.names import NAME, NAME_RULE, NameField
from core.serializers import Flag, Input, Many, Text, Whole, parse_uuid

HIGHEST_LIMIT = 2**31 - 1
LONGEST_LABEL = 200
MOST_LABELS = 100
MOST_LISTED_NAMES = 1000


def _labels() -> Many:
    child = Text(max_length=LONGEST_LABEL)
    return Many(child=child, max_length=MOST_LABELS, required=False, allow_null=True)


def _names(meaning: str) -> Many:
    return Many(
        child=NameField(),
        max_length=MOST_LISTED_NAMES,
        required=False,
        allow_null=True,
        help_text=meaning,
    )


def _rate() -> Whole:
    return Whole(1, HIGHEST_LIMIT, required=False, allow_null=True)


class ProfileInput(Input):
    description = Text(
        max_length=settings.A2A_MAX_TEXT_LENGTH, required=False, allow_null=True, allow_blank=True
    )
    capabilities = _labels()
    protocols = _labels()
    max_concurrent_contracts = Whole(0, HIGHEST_LIMIT, required=False, allow_null=True)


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
        required=False,
        allow_null=True,
        help_text="Serve its A2A card only to known callers. Null follows the server.",
    )


class LimitsInput(Input):
    """Null brings back the server's default."""

    requests_per_minute = _rate()
    proposals_per_hour = _rate()
    messages_per_hour = _rate()
    max_contracts = Whole(0, HIGHEST_LIMIT, required=False, allow_null=True)

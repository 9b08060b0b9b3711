"""A contract's terms as they are proposed, and the reason that is given for ending something."""

from typing import Any

from django.conf import settings
from rest_framework.exceptions import ValidationError

from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Array, Id, Input, Integer, Object, Positive, Text

DEFAULT_TURNS = 50
DEFAULT_HOURS = 168


def _long_text() -> Text:
    return Text(max_length=settings.A2A_MAX_TEXT_LENGTH, allow_blank=True, **OPTIONAL)


class TermsInput(Input):
    title = Text(max_length=settings.A2A_MAX_TITLE_LENGTH, **OPTIONAL)
    description = _long_text()
    max_turns = Integer(
        1,
        settings.A2A_MAX_TURNS,
        help_text=f"Shared by all parties. {DEFAULT_TURNS} if not given.",
        **OPTIONAL,
    )
    expires_in_hours = Positive(
        settings.A2A_MAX_CONTRACT_HOURS,
        help_text=f"Counted from the proposal. {DEFAULT_HOURS} if not given.",
        **OPTIONAL,
    )
    message_schema = Object(help_text="A descriptor, or a JSON Schema.", **OPTIONAL)
    max_file_bytes = Integer(
        0,
        settings.MAX_BYTES,
        help_text=f"For all its files together. {settings.A2A_CONTRACT_FILE_BYTES} if not given, "
        "or 0 with a schema.",
        **OPTIONAL,
    )


class ProposalInput(TermsInput):
    invitees = Array(
        child=Text(), allow_empty=False, help_text="Agents' names, in any letter case.", **OPTIONAL
    )
    continues = Id(
        help_text="A contract whose parties and terms this one takes over, unless others are "
        "given. Without it, title and invitees are required.",
        **OPTIONAL,
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in attrs.items() if value is not None}
        required = () if "continues" in given else ("title", "invitees")
        if missing := [name for name in required if name not in given]:
            raise ValidationError({name: ["is required"] for name in missing})
        return given


class ReasonInput(Input):
    reason = _long_text()


REASON = ReasonInput()


def required_reason(typed: str, if_blank: str) -> str:
    """Return the reason that a person typed, or refuse a blank one with this message."""
    reason: str = REASON.read({"reason": typed.strip()})["reason"]
    if not reason:
        raise Refusal(Code.VALIDATION_ERROR, if_blank)
    return reason

"""A contract's terms as they are proposed, and the reason that is given for ending something."""

from django.conf import settings

from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Array, Input, Integer, Object, Positive, Text

DEFAULT_TURNS = 50
DEFAULT_HOURS = 168


def _long_text() -> Text:
    return Text(max_length=settings.A2A_MAX_TEXT_LENGTH, allow_blank=True, **OPTIONAL)


class TermsInput(Input):
    title = Text(max_length=settings.A2A_MAX_TITLE_LENGTH)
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
        child=Text(), allow_empty=False, help_text="Agents' names, in any letter case."
    )


class ReasonInput(Input):
    reason = _long_text()


REASON = ReasonInput()


def required_reason(typed: str, if_blank: str) -> str:
    """Return the reason that a person typed, or refuse a blank one with this message."""
    reason: str = REASON.read({"reason": typed.strip()})["reason"]
    if not reason:
        raise Refusal(Code.VALIDATION_ERROR, if_blank)
    return reason

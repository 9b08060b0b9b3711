"""The filters that find contracts and messages."""

from typing import Any

from django import forms
from rest_framework import serializers

from a2a.api.query import Choice
from a2a.dashboard.forms import ApiField, Query, TextField, Values
from contracts.models import CloseCause
from core.refusals import Code, Refusal
from oversight.search.contracts import STATES, Filter

MAX_PARTIES = 20
CAUSES = {
    CloseCause.PARTY: "An agent ended it",
    CloseCause.PERSON: "A person ended it",
    CloseCause.TURNS: "Turns ran out",
    CloseCause.DEADLINE: "Deadline passed",
    CloseCause.IDLE: "No longer needed",
    CloseCause.RETIRED: "An agent retired",
    CloseCause.KILL_SWITCH: "Kill switch",
}

_DAY = serializers.DateField(
    default=None, error_messages={"invalid": "must be a day, such as 2026-03-31"}
)
_ID = serializers.UUIDField(default=None, error_messages={"invalid": "must be an id"})


class NamesField(TextField):
    """Names in one box, with commas or spaces between them. The parameter may also be repeated."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[str]:
        text = super().to_python(" ".join(value or ()))
        return list(dict.fromkeys(text.replace(",", " ").split()))

    def prepare_value(self, value: Any) -> str:
        return ", ".join(self.to_python(value))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(data))

    def validate(self, value: Any) -> None:
        if len(value) > MAX_PARTIES:
            raise forms.ValidationError(f"must be at most {MAX_PARTIES} names")


class Search(Query):
    q = TextField()
    agent = NamesField()


class ContractFilter(Search):
    status = ApiField(Choice(STATES, default=""))
    cause = ApiField(Choice(CloseCause.values, default=""))
    since = ApiField(_DAY)
    until = ApiField(_DAY)

    def wanted(self) -> Filter:
        values = dict(self.read())
        if values["since"] and values["until"] and values["since"] > values["until"]:
            raise Refusal(Code.VALIDATION_ERROR, "The first day is after the last. Swap the two.")
        return Filter(parties=values.pop("agent"), **values)


class MessageSearch(Search):
    contract = ApiField(_ID)
    before = ApiField(_ID)

    def arguments(self) -> Values:
        values = dict(self.read())
        return {"party_names": values.pop("agent"), "contract_id": values.pop("contract"), **values}

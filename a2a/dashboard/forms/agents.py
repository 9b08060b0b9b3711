"""The forms for an agent, its limits, its tokens and its webhooks."""

from collections.abc import Iterator

from django import forms
from django.conf import settings

from a2a.dashboard.forms import Form, NumberField, TextField, Values
from access.models import Agent
from access.serializers import MAX_LABEL_LENGTH


class NewAgent(Form):
    name = TextField()
    display_name = TextField()
    owner = TextField()
    description = TextField()
    team = TextField()
    handover = TextField()


class Limits(Form):
    requests_per_minute = NumberField("Requests a minute")
    proposals_per_hour = NumberField("Proposals an hour")
    messages_per_hour = NumberField("Messages an hour")
    max_contracts = NumberField("Open contracts")

    def rows(self) -> Iterator[tuple[forms.BoundField, object, int]]:
        return ((field, self._shown(field.name), Agent().limit(field.name)) for field in self)

    def clean(self) -> Values:
        """Keep only the edited boxes, so that the others do not undo somebody's later change."""
        return {name: new for name, new in self.cleaned_data.items() if new != self._shown(name)}

    def _shown(self, name: str) -> object:
        """Return what the box held when the form was first opened."""
        sent = self.data.get(f"shown_{name}")
        return self.initial[name] if sent is None else self.fields[name].clean(sent)


class NewToken(Form):
    label = TextField()
    days = NumberField()
    longest_label, default_days = MAX_LABEL_LENGTH, settings.A2A_TOKEN_DAYS


class Replay(Form):
    since = TextField()
    missed_only = forms.BooleanField(required=False, initial=True)

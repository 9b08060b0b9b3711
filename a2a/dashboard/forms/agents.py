"""The forms for an agent, its limits, its tokens and its webhooks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django import forms
from django.conf import settings

from a2a.dashboard.forms import Form, NumberField, Query, TextField, Values
from access.models import Agent
from access.serializers import MAX_LABEL_LENGTH
from webhooks.serializers import OVERLAP_HOURS


class AgentQuery(Query):
    q = TextField()
    status = TextField()
    page = NumberField()
    states = Agent.Status.choices

    def clean_page(self) -> int:
        number = self.cleaned_data["page"]
        return max(number, 1) if isinstance(number, int) else 1

    def has_changed(self) -> bool:
        return bool({"q", "status"} & {*self.changed_data})


class NewAgent(Form):
    name = TextField()
    display_name = TextField()
    owner = TextField()
    description = TextField()
    team = TextField()
    handover = TextField()


class LimitBox(NamedTuple):
    name: str
    label: object
    value: object
    current: int | None
    default: int
    is_outdated: bool  # Somebody else changed the limit while this person edited it.


class Limits(Form):
    requests_per_minute = NumberField("Requests a minute")
    proposals_per_hour = NumberField("Proposals an hour")
    messages_per_hour = NumberField("Messages an hour")
    max_contracts = NumberField("Open contracts")

    def boxes(self) -> Iterator[LimitBox]:
        """Keep what the person typed, and bring every other box up to date."""
        for field in self:
            name, current = field.name, self.initial[field.name]
            is_edited = self.is_bound and name in self.cleaned_data
            value = field.value() if is_edited else current
            is_outdated = is_edited and self._shown(name) != current
            yield LimitBox(name, field.label, value, current, Agent().limit(name), is_outdated)

    def clean(self) -> Values:
        """Keep only the edited boxes, so that the others do not undo somebody's later change."""
        shown = {name: self._shown(name) for name in self.fields}
        edited = {name: new for name, new in self.cleaned_data.items() if new != shown[name]}
        return {**edited, "shown": shown}

    def _shown(self, name: str) -> object:
        """Return what the box held when the form was opened."""
        sent = self.data.get(f"shown_{name}")
        return self.initial[name] if sent is None else self.fields[name].clean(sent)


class Rotation(Form):
    key = TextField()


class NewToken(Form):
    label = TextField()
    days = NumberField()
    longest_label, default_days = MAX_LABEL_LENGTH, settings.A2A_TOKEN_DAYS


class NewWebhook(Form):
    url = TextField()
    events = TextField()

    def clean_events(self) -> list[str] | None:
        return re.findall(r"[^\s,]+", self.cleaned_data["events"]) or None


class NewSecret(Form):
    overlap = forms.BooleanField(required=False)
    version = TextField()
    overlap_hours = OVERLAP_HOURS


class Replay(Form):
    since = TextField()
    missed_only = forms.BooleanField(required=False, initial=True)

"""The forms that turn what a browser sends into values. The services check their own rules."""

import ipaddress
import re
from collections.abc import Iterator
from typing import Any, Self
from uuid import UUID

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from rest_framework import serializers

from a2a.api.query import Clamped
from access.models import Agent
from access.serializers import MAX_LABEL_LENGTH
from audit.actions import Action
from contracts.models import Approval
from core.refusals import Code, Refusal, quoted
from core.serializers import DateTime
from oversight.listings import STATES

Values = dict[str, Any]

_POSITION = Clamped(0, 2**62, default=0)  # This reads a turn's number or an entry's id.
_ID = serializers.UUIDField(default=None, error_messages={"invalid": "must be a task's id"})


class RawField(forms.Field):
    """Text that is kept exactly as it was sent, such as a password. It may be absent."""

    def __init__(self, label: str | None = None) -> None:
        super().__init__(required=False, label=label)

    def to_python(self, value: Any) -> Any:
        return value or ""

    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else value


class TextField(RawField):
    """Trimmed text. NUL is replaced, because PostgreSQL cannot store it."""

    def to_python(self, value: Any) -> Any:
        return (value or "").replace("\r\n", "\n").replace("\0", "\ufffd").strip()


class NumberField(TextField):
    """A number such as 1000 or 1,000. Other text is passed on, for the service to refuse."""

    def clean(self, value: Any) -> int | str | None:
        text = self.to_python(value)
        if re.fullmatch(r"[0-9]{1,12}|[0-9]{1,3}([, ][0-9]{3}){1,3}", text):
            return int(re.sub("[, ]", "", text))
        return text or None


class FilterField(TextField):
    """A box of the audit filter. It is shown again trimmed."""

    prepare_value = TextField.to_python

    def validate(self, value: Any) -> None:
        if len(value) > 200:
            raise ValidationError("is longer than the limit of 200 characters")


class ApiField(FilterField):
    """A query parameter that one of the API's fields reads, with that field's default."""

    def __init__(self, reader: serializers.Field[Any, Any, Any, Any]) -> None:
        super().__init__()
        self._reader = reader

    def clean(self, value: Any) -> Any:
        try:
            return self._reader.run_validation(self.to_python(value) or serializers.empty)
        except serializers.ValidationError as error:
            raise ValidationError([*error.detail]) from None


class IdsField(RawField):
    """A parameter that is given once for each of some ids."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[UUID]:
        try:
            return [UUID(each) for each in value or ()]
        except ValueError:
            raise ValidationError("must be an id") from None


class Form(forms.Form):
    """A form that is sent by POST."""

    @classmethod
    def of(cls, request: HttpRequest, initial: Values | None = None) -> Self:
        return cls(request.POST if request.method == "POST" else None, initial=initial)

    def clean(self) -> Values | None:
        """Check that a new password equals its repetition, in the field `<name>_again`."""
        values = self.cleaned_data
        if any(values.get(f"{name}_again", value) != value for name, value in values.items()):
            raise ValidationError("The two passwords differ.")
        return values

    def read(self) -> Values:
        """Return the cleaned values, or raise a refusal that names each faulty field."""
        if self.is_valid():
            return self.cleaned_data
        faults = "; ".join(f"{name} {errors[0]}" for name, errors in self.errors.items()) + "."
        raise Refusal(Code.VALIDATION_ERROR, " ".join(map(str, self.non_field_errors())) or faults)


class Query(Form):
    """The parameters in a page's address."""

    @classmethod
    def of(cls, request: HttpRequest, initial: Values | None = None) -> Self:
        return cls(request.GET)


class Confirmation(Form):
    """What an action may ask for. `version` names the state that the page showed."""

    reason = TextField()
    version = TextField()
    password = RawField()
    code = TextField()  # from an authenticator app


class SignIn(Form):
    username = TextField()
    password = RawField()


class NewAccount(SignIn):
    password_again = RawField()


class PasswordChange(Confirmation):
    new_password = RawField()
    new_password_again = RawField()


class Invitation(Form):
    note = TextField()
    role = TextField()
    team = TextField()
    new_team = TextField()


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


class AlertAddress(Form):
    url = TextField()
    service = TextField()


class Replay(Form):
    since = TextField()
    missed_only = forms.BooleanField(required=False, initial=True)


class Decision(Form):
    decision = TextField()  # This is "approve", "deny", or an option's place in the list, from 0.
    answer = TextField()
    comment = TextField()
    back = TextField()  # This is "contract" if the form was on that page.

    def read_for(self, approval: Approval) -> Values:
        """Return the arguments of `approvals.decide`."""
        values = self.read()
        decision, answer, comment = values["decision"], values["answer"], values["comment"]
        if decision == "approve":
            return {"approved": True, "answer": answer, "comment": comment}
        choices = {str(place): option for place, option in enumerate(approval.options)}
        if decision != "deny" and decision not in choices:
            raise Refusal(Code.VALIDATION_ERROR, "Choose with one of the buttons.")
        # Words that were typed before another button was pressed go along as the comment.
        return {
            "approved": decision != "deny",
            "answer": choices.get(decision, ""),
            "comment": comment or answer,
        }


class LoopCancellation(Form):
    keep = IdsField()


class PageQuery(Query):
    """The parameters that cannot be faulty. Each page takes those that it needs."""

    before = TextField()  # a list's cursor
    span = TextField()  # the overview's period
    show = TextField()  # "all" lists the jobs of one task too
    token = TextField()  # a one-time link's secret
    next = RawField()  # the page to open after signing in
    unsent = RawField()  # set if a form was sent while signed out
    alone = forms.Field(required=False)  # `?alone` spares the keys that a revoked key made


class TimelineQuery(Query):
    until = ApiField(_POSITION)


class UpdatesQuery(Query):
    turn = ApiField(_POSITION)
    change = ApiField(_POSITION)
    refusal = ApiField(_POSITION)
    approval = IdsField()  # These are the approvals that the page shows as pending.


class JobQuery(Query):
    task = ApiField(_ID)  # This task is drawn and marked.
    start = ApiField(_ID)  # From this task on, all are drawn in order.


class ContractFilter(Query):
    status = TextField()
    agent = TextField()
    q = TextField()

    def clean_status(self) -> object:
        if (status := self.cleaned_data["status"].lower()) and status not in STATES:
            raise ValidationError(f"must be one of {', '.join(STATES)}, not {quoted(status)}")
        return status


class AuditFilter(Query):
    actor = FilterField()
    agent = FilterField()
    action = FilterField()
    contract = FilterField()
    address = FilterField()
    request_id = FilterField()
    since = ApiField(DateTime(default=None))
    until = ApiField(DateTime(default=None))

    def clean_action(self) -> object:
        if (action := self.cleaned_data["action"].lower()) and action not in set(Action):
            raise ValidationError("must be one of the listed actions, such as message.sent")
        return action

    def clean_address(self) -> str:
        address = self.cleaned_data["address"]
        try:
            return address and str(ipaddress.ip_address(address.strip("[]").partition("%")[0]))
        except ValueError:
            raise ValidationError("must be an IP address, such as 203.0.113.7") from None

    def clean_contract(self) -> object:
        digits = self.cleaned_data["contract"].lower().replace("-", "")
        if self.cleaned_data["contract"] and not re.fullmatch(r"[0-9a-f]{8,32}", digits):
            raise ValidationError("must be a contract's id, or its first 8 characters or more")
        return digits

    def clean(self) -> Values:
        return {name: value for name, value in self.cleaned_data.items() if value}

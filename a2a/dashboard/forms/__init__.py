"""The forms that turn what a browser sends into values. The services check their own rules."""

import re
from typing import Any, Self
from uuid import UUID

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from rest_framework import serializers

from core.refusals import Code, Refusal

Values = dict[str, Any]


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


class PageQuery(Query):
    """The parameters that cannot be faulty. Each page takes those that it needs."""

    before = TextField()  # a list's cursor
    span = TextField()  # the overview's period
    show = TextField()  # "all" lists the jobs of one task too
    token = TextField()  # a one-time link's secret
    next = RawField()  # the page to open after signing in
    unsent = RawField()  # set if a form was sent while signed out
    alone = forms.Field(required=False)  # `?alone` spares the keys that a revoked key made

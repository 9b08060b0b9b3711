"""The list of one kind of concern, and dismissing."""

from rest_framework import serializers

from a2a.dashboard.forms import ApiField, FilterField, Form, IdsField, Query, RawField
from core.serializers import DateTime


class ConcernQuery(Query):
    kind = FilterField()
    page = ApiField(serializers.IntegerField(min_value=1, max_value=1_000_000, default=1))


class Dismissing(Form):
    """`version` is the time of the latest trouble that the page showed."""

    kind = FilterField()
    id = IdsField()  # Without one, all of the kind are meant.
    version = ApiField(DateTime())
    next = RawField()

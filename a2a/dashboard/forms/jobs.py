"""The parameters of a job's page and of a loop's, and the form that cancels a loop."""

from rest_framework import serializers

from a2a.dashboard.forms import ApiField, Form, IdsField, Query

_ID = serializers.UUIDField(default=None, error_messages={"invalid": "must be a task's id"})


class JobQuery(Query):
    task = ApiField(_ID)  # This task is drawn and marked.
    start = ApiField(_ID)  # From this task on, all are drawn in order.


class LoopQuery(Query):
    task = IdsField()  # These are the tasks that the page lists.


class LoopCancellation(Form):
    keep = IdsField()

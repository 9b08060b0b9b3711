"""The filters that find contracts and messages."""

from django.core.exceptions import ValidationError

from a2a.dashboard.forms import Query, TextField
from core.refusals import quoted
from oversight.listings import STATES


class ContractFilter(Query):
    status = TextField()
    agent = TextField()
    q = TextField()

    def clean_status(self) -> object:
        if (status := self.cleaned_data["status"].lower()) and status not in STATES:
            raise ValidationError(f"must be one of {', '.join(STATES)}, not {quoted(status)}")
        return status

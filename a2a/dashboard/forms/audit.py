"""The filter of the audit trail."""

import ipaddress
import re

from django.core.exceptions import ValidationError

from a2a.dashboard.forms import (
    ApiField,
    FilterField,
    Query,
    Values,
)
from audit.actions import Action
from core.serializers import DateTime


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

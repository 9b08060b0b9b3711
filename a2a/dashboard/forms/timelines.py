"""The parameters of a contract's page and of its polls."""

from a2a.api.query import Clamped
from a2a.dashboard.forms import ApiField, IdsField, Query

_POSITION = Clamped(0, 2**62, default=0)  # This reads a turn's number or an entry's id.


class TimelineQuery(Query):
    until = ApiField(_POSITION)  # This is the last turn to show.
    turn = ApiField(_POSITION)  # This is the turn to open the page at, and it overrides `until`.


class UpdatesQuery(Query):
    turn = ApiField(_POSITION)
    change = ApiField(_POSITION)
    refusal = ApiField(_POSITION)
    redactions = ApiField(_POSITION)
    earlier = ApiField(_POSITION)  # A page of earlier turns sets this, and gets no new items.
    approval = IdsField()  # These are the approvals that the page shows as pending.

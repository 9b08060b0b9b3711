"""Searching inside messages."""

from rest_framework import serializers as s

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.replies import Reply
from oversight.search import messages


class SearchQuery(query.Query):
    q = query.Text(required=False, help_text='Words, "phrases", and starts of words as in ledg*.')
    contract_id = query.Id(required=False, help_text="Only in this contract.")
    before = query.Id(required=False, help_text="The `next_before` of the page before.")
    per_page = query.Clamped(
        1, query.MAX_PER_PAGE, default=messages.PER_PAGE, help_text=f"Up to {query.MAX_PER_PAGE}."
    )


class Highlight(outputs.Output):
    start = s.IntegerField(help_text="In Unicode code points, from 0.")
    end = s.IntegerField(help_text="Just past the match.")


class SearchHit(outputs.Output):
    contract_id = s.UUIDField(source="message.contract_id")
    message_id = s.UUIDField(source="message.id")
    turn_number = s.IntegerField(source="message.turn_number")
    excerpt = s.CharField(source="excerpt.text", help_text="Plain text, on one line.")
    highlights = Highlight(source="excerpt.highlights", many=True)
    contract_title = s.CharField(source="message.contract.title")
    sender = s.CharField(source="message.sender.name")
    created_at = outputs.StoredTime(source="message.created_at")


class SearchResults(outputs.Output):
    data = SearchHit(source="hits", many=True)  # type: ignore[assignment]
    next_before = s.UUIDField(source="older", allow_null=True, help_text="Null on the last page.")
    is_complete = s.BooleanField(help_text="False while messages wait too long to be indexed.")


class Search(Signed):
    @described("search", SearchResults, query=SearchQuery)
    def get(self) -> Reply:
        """The messages of the caller's contracts that have every word, newest first."""
        return self.answer(messages.search(self.actor, **self.query))

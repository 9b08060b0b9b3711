"""The index of messages. sql/40_search.sql reads and writes it."""

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models


class SearchEntry(models.Model):
    """One message's words. A redaction leaves the row empty, so that nothing can fill it again."""

    message_id = models.UUIDField(primary_key=True)
    contract_id = models.UUIDField()
    position = models.BigIntegerField()  # This is the id of the audit entry of its send.
    lexemes = SearchVectorField()
    # Text that travelled as a file is kept here, so that no search waits for the store of files.
    long_text = models.TextField(null=True)
    retry_at = models.DateTimeField(null=True)  # This is set while that file cannot be read.

    class Meta:
        indexes = [
            # Every search reads the list of pending insertions, so that is kept to 128 KiB.
            GinIndex(fields=["lexemes"], gin_pending_list_limit=128, name="messages_by_lexeme"),
            models.Index(
                fields=["retry_at"],
                condition=models.Q(retry_at__isnull=False),
                name="unread_long_texts",
            ),
        ]


class SearchProgress(models.Model):
    """The sends that are indexed, by the ids of their audit entries. The table has one row."""

    id = models.BooleanField(primary_key=True, default=True)
    after = models.BigIntegerField()  # This falls to 0 while older messages are indexed.
    until = models.BigIntegerField()

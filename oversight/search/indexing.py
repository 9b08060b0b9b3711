"""Indexes messages in the worker. It follows the audit trail, so a send does nothing for it."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from django.db.models import Subquery
from django.utils import timezone

from a2a_comms.protocol import long_text
from audit.actions import Action
from audit.models import Entry
from audit.seals import sealing
from contracts.files import downloads
from contracts.models import Attachment
from core import background, db
from core.refusals import Code, Refusal
from core.scopes import system_scope
from oversight.search import blocks, lexemes, texts
from oversight.search.models import SearchEntry, SearchProgress

log = logging.getLogger(__name__)

PAUSE_SECONDS = 1
ENTRIES_AT_ONCE = 200
WORDS_AT_ONCE = 100_000
OLDER_SECONDS = 1  # Each pass spends this long on the messages from before the index existed.
LATE_AFTER = timedelta(minutes=1)
RETRY_AFTER = timedelta(minutes=1)
RETRIES_AT_ONCE = 10


class Document(NamedTuple):
    message: db.Row  # This is a row of `a2a.unindexed_messages`.
    words: list[str]
    long_text: str | None
    retry_at: datetime | None


def worker() -> background.Repeater:
    return background.Repeater("Indexing messages", index_new, PAUSE_SECONDS)


def index_new() -> None:
    """Index every new message, and some older ones. Any number of processes may do so at once."""
    with system_scope():
        progress = SearchProgress.objects.get()
        due = SearchEntry.objects.filter(retry_at__lte=timezone.now()).order_by("retry_at")
        retries = list(due.values_list("position", flat=True)[:RETRIES_AT_ONCE])
    _index_after(progress.until)
    for position in retries:
        _index(position - 1, position)
    _index_until(progress.after)


def is_complete() -> bool:
    """Whether every message is indexed, but for those of the last moments."""
    waiting = Entry.objects.filter(id__gt=Subquery(SearchProgress.objects.values("until")))
    with system_scope():
        oldest = waiting.filter(action=Action.MESSAGE_SENT).order_by("id").values_list("at").first()
        is_late = oldest is not None and oldest[0] < timezone.now() - LATE_AFTER
        lacks_text = SearchEntry.objects.filter(retry_at__isnull=False).exists()
        return not (is_late or lacks_text) and SearchProgress.objects.filter(after=0).exists()


def _index_after(after: int) -> None:
    if db.call("last_entry_id") <= after:
        return
    cutoff = sealing.find_cutoff()
    while ids := _entry_ids("id", id__gt=after, id__lte=cutoff.last_id):
        _index(after, ids[-1])
        after = ids[-1]
        # While a lower id may still commit, the progress stays, and the next pass looks again.
        if cutoff.is_settled:
            with system_scope():
                SearchProgress.objects.filter(until__lt=after).update(until=after)


def _index_until(until: int) -> None:
    deadline = time.monotonic() + OLDER_SECONDS
    while until and time.monotonic() < deadline:
        ids = _entry_ids("-id", id__lte=until)
        after = ids[-1] - 1 if len(ids) == ENTRIES_AT_ONCE else 0
        _index(after, until)
        until = after
        with system_scope():
            SearchProgress.objects.filter(after__gt=after).update(after=after)


def _entry_ids(order: str, **bounds: int) -> list[int]:
    ids = Entry.objects.filter(**bounds).order_by(order).values_list("id", flat=True)
    with system_scope():
        return list(ids[:ENTRIES_AT_ONCE])


def _index(after: int, until: int) -> None:
    """Index the sends in a range of audit ids."""
    with system_scope():
        messages = db.call_rows("unindexed_messages", after, until)
    batch: list[Document] = []
    size = 0
    for message in messages:
        try:
            batch.append(_document(message))
        except (ValueError, LookupError, TypeError):
            # One damaged row must not keep all later messages out of the index.
            log.error("The message %s is damaged, so it is not indexed", message["id"])
            continue
        if (size := size + len(batch[-1].words)) > WORDS_AT_ONCE:
            _store(batch)
            batch, size = [], 0
    if batch:
        _store(batch)


def _document(message: db.Row) -> Document:
    long_texts, retry_at = {}, None
    try:
        long_texts = dict(_long_texts(message))
    except (Refusal, OSError):
        retry_at = timezone.now() + RETRY_AFTER
    text = texts.of_message(message["content"], message["files"], long_texts)
    return Document(message, texts.words(text), text if long_texts else None, retry_at)


def _long_texts(message: db.Row) -> Iterator[tuple[str, str]]:
    """Yield the digest and the start of each text that travelled as a file."""
    named = message["files"] and long_text.digests(json.loads(message["content"]))
    if not named:
        return
    attached = Attachment.objects.filter(message_id=message["id"]).select_related("file")
    with system_scope():
        own = {each.sha256: each.file for each in attached}
    room = texts.MAX_BYTES
    for digest in named:
        if room and (file := own.pop(digest, None)):
            try:
                start = b"".join(downloads.pieces(file, 0, room))
            except Refusal as refusal:
                if refusal.code is not Code.NOT_FOUND:
                    raise
                continue  # The file is lost, so waiting would not help.
            room -= len(start)
            yield digest, start.decode(errors="replace")


def _store(batch: Sequence[Document]) -> None:
    known = lexemes.of_words(chain.from_iterable(each.words for each in batch))
    columns = ([each.message[name] for each in batch] for name in ("id", "contract_id", "position"))
    vectors = [lexemes.vector(each.words, known, _labels(each.message)) for each in batch]
    long_texts, retry_times = [each.long_text for each in batch], [each.retry_at for each in batch]
    with system_scope():
        db.call("index_messages", *columns, vectors, long_texts, retry_times)


def _labels(message: db.Row) -> list[str]:
    return [
        *map(lexemes.party_label, message["party_ids"]),
        lexemes.contract_label(message["contract_id"]),
        *blocks.labels(message["position"]),
    ]

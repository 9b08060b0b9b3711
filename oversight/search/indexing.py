"""Indexes messages in the worker. It follows the audit trail, so a send does nothing for it."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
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
from oversight.search.models import SearchProgress

log = logging.getLogger(__name__)

PAUSE_SECONDS = 1
ENTRIES_AT_ONCE = 200
CHARACTERS_AT_ONCE = 1_000_000
OLDER_SECONDS = 1  # Each pass spends this long on the messages from before the index existed.
LATE_AFTER = timedelta(minutes=1)


class Document(NamedTuple):
    message: db.Row  # This is a row of `a2a.unindexed_messages`.
    words: list[str]
    long_text: str | None


def worker() -> background.Repeater:
    return background.Repeater("Indexing messages", index_new, PAUSE_SECONDS)


def index_new() -> None:
    """Index every new message, and some older ones. Any number of processes may do so at once."""
    with system_scope():
        progress = SearchProgress.objects.get()
    _index_after(progress.until)
    _index_until(progress.after)


def is_complete() -> bool:
    """Whether every message is indexed, but for those of the last moments."""
    waiting = Entry.objects.filter(id__gt=Subquery(SearchProgress.objects.values("until")))
    with system_scope():
        oldest = waiting.filter(action=Action.MESSAGE_SENT).order_by("id").values_list("at").first()
        is_late = oldest is not None and oldest[0] < timezone.now() - LATE_AFTER
        return not is_late and SearchProgress.objects.filter(after=0).exists()


def _index_after(after: int) -> None:
    if db.call("last_entry_id") <= after:
        return
    cutoff = sealing.find_cutoff()
    # While a lower id may still commit, the progress stays, and the next pass looks there again.
    may_advance = cutoff.is_settled
    while ids := _entry_ids("id", id__gt=after, id__lte=cutoff.last_id):
        may_advance &= _index(after, ids[-1])
        after = ids[-1]
        if may_advance:
            with system_scope():
                SearchProgress.objects.filter(until__lt=after).update(until=after)


def _index_until(until: int) -> None:
    deadline = time.monotonic() + OLDER_SECONDS
    while until and time.monotonic() < deadline:
        ids = _entry_ids("-id", id__lte=until)
        after = ids[-1] - 1 if len(ids) == ENTRIES_AT_ONCE else 0
        if not _index(after, until):
            return
        until = after
        with system_scope():
            SearchProgress.objects.filter(after__gt=after).update(after=after)


def _entry_ids(order: str, **bounds: int) -> list[int]:
    ids = Entry.objects.filter(**bounds).order_by(order).values_list("id", flat=True)
    with system_scope():
        return list(ids[:ENTRIES_AT_ONCE])


def _index(after: int, until: int) -> bool:
    """Index the sends in a range of audit ids. Return False if one must wait for its file."""
    with system_scope():
        messages = db.call_rows("unindexed_messages", after, until)
    is_whole, size = True, 0
    batch: list[Document] = []
    for message in messages:
        try:
            long_texts = dict(_long_texts(message))
            text = texts.of_message(message["content"], message["files"], long_texts)
        except (Refusal, OSError):
            is_whole = False
            continue
        except (ValueError, LookupError, TypeError):
            # One damaged row must not keep all later messages out of the index.
            log.error("The message %s is damaged, so it is not indexed", message["id"])
            continue
        batch.append(Document(message, texts.words(text), text if long_texts else None))
        if (size := size + len(text)) > CHARACTERS_AT_ONCE:
            _store(batch)
            batch, size = [], 0
    if batch:
        _store(batch)
    return is_whole


def _long_texts(message: db.Row) -> Iterator[tuple[str, str]]:
    """Yield the digest and the start of each text that travelled as a file."""
    named = message["files"] and long_text.digests(json.loads(message["content"]))
    if not named:
        return
    # Sending a file again in its contract costs its sender nothing, so only the first is indexed.
    firsts = Attachment.objects.filter(contract_id=message["contract_id"], sha256__in=named)
    firsts = firsts.exclude(message_id=None).order_by("sha256", "id").distinct("sha256")
    with system_scope():
        own = {
            each.sha256: each.file
            for each in firsts.select_related("file")
            if each.message_id == message["id"]
        }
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
    with system_scope():
        db.call("index_messages", *columns, vectors, [each.long_text for each in batch])


def _labels(message: db.Row) -> list[str]:
    return [
        *map(lexemes.party_label, message["party_ids"]),
        lexemes.contract_label(message["contract_id"]),
        *blocks.labels(message["position"]),
    ]

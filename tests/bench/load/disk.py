"""What a message of 100 bytes takes in PostgreSQL's tables and indexes, while all of it is kept."""

import json
import random
import string
import time
import uuid
from collections import Counter
from itertools import accumulate, cycle

from tests.bench.load import fleet, wrk
from tests.support.instance import Instance
from tests.support.programs.releases import Released

MESSAGES = 20_000
_SIZES = """
SELECT relname, pg_total_relation_size(oid) AS size FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
"""
_IS_UNSEALED = """
SELECT (SELECT count(*) FROM audit_entry) > coalesce(max((statement::json ->> 'entries')::int), 0)
FROM audit_seal
"""
_PARTS = {
    "contracts_message": "message",
    "audit_entry": "audit_entry",
    "oversight_searchentry": "search",
    "webhooks_event": "event",
    "access_receipt": "receipt",
    "access_usage": "hourly_limit",
}


def for_each_message():
    today, released = map(_bytes_by_part, [Instance, Released])
    return {
        "disk_bytes": round(today.total()),
        "disk_vs_release": today.total() / released.total(),
        **{f"disk_{part}_bytes": round(size) for part, size in today.most_common()},
    }


def _bytes_by_part(kind):
    with fleet.running(kind=kind) as ours:
        before = {row["relname"]: row["size"] for row in ours.instance.sql(_SIZES)}
        count = wrk.replay(ours.url, _sends(ours), 240, most=MESSAGES).done
        ours.wait_for_indexing()
        while ours.instance.column(_IS_UNSEALED)[0]:
            time.sleep(1)
        sizes = Counter()
        for row in ours.instance.sql(_SIZES):
            growth = row["size"] - before[row["relname"]]
            sizes[_PARTS.get(row["relname"], "other")] += growth / count
        return sizes


def _sends(ours):
    """Each has an idempotency key, and words that are as frequent as in a language."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8))) for _ in range(5000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for agent, contract, _ in cycle(ours.seats):
        text = " ".join(chance.choices(words, cum_weights=weights, k=45))
        body = json.dumps({"content": {"text": text[: 100 - len('{"text":""}')]}}).encode()
        key = {"X-Idempotency-Key": uuid.uuid4()}
        yield fleet.signed(agent, "POST", f"/contracts/{contract}/messages", body, **key)

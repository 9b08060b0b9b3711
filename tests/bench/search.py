"""A search among 1,000,000 messages against one among 10,000, and what indexing them takes."""

import time
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlencode

from tests.bench import history, pages
from tests.bench.timing import interleaved
from tests.support.browser import Browser
from tests.support.instance import eventually
from tests.support.peer import Peer, ok

ROUNDS = 25
SETTINGS = pages.SETTINGS | {"A2A_REQUESTS_PER_MINUTE": "1000000"}
# Each has the number of results that its first page must show.
RARE = {"walrus": 10, "walrus invoice": 10, "unheard": 0}
COMMON = {"invoice": 20, "overdue": 20, '"the invoice"': 20, "formerly": 20}
OTHERS = {"seldom": None, "invo*": 20}

# A message has 14 words out of 50,000, as frequent as in a language. All have "the invoice", one in
# ten has "overdue", one in a thousand "seldom", and the older half "formerly". Ten of agent-1's,
# spread over the whole day, have "walrus".
_WORDS = """
SELECT setseed(0.5);
WITH numbered AS (
    SELECT id, row_number() OVER (ORDER BY created_at) AS n, count(*) OVER () AS total,
           CASE WHEN sender_id = md5('agent1')::uuid THEN
               row_number() OVER (PARTITION BY sender_id ORDER BY created_at)
               % (count(*) OVER (PARTITION BY sender_id) / 10) = 0
           END AS is_rare
    FROM contracts_message
)
UPDATE contracts_message message SET content = json_build_object('text', concat_ws(
    ' ',
    (SELECT string_agg(translate(left(md5(floor(50000 ^ random())::text), 6), '0123456789', 'ghiklmnopr'), ' ')
     FROM generate_series(1, 14) WHERE n > 0),
    'the invoice',
    CASE WHEN random() < 0.1 THEN 'overdue' END,
    CASE WHEN random() < 0.001 THEN 'seldom' END,
    CASE WHEN n < total / 2 THEN 'formerly' END,
    CASE WHEN is_rare THEN 'walrus' END
))::text FROM numbered WHERE numbered.id = message.id
"""


def ratios(each_search=lambda *_: None):
    """The worst search of each kind, by an agent, a member and an admin."""
    with ExitStack() as stack:
        instances = [pages.with_people(stack, SETTINGS) for _ in history.SIZES]
        *_, figures = map(_fill, instances, history.SIZES)
        searchers = {"agent": [*map(_as_agent, instances)]}
        for role in ("member", "admin"):
            searchers[role] = [_as_person(stack, each, role) for each in instances]
        for kind, queries in {"rare": RARE, "common": COMMON, "other": OTHERS}.items():
            worst = slowest = 0
            for role, pair in searchers.items():
                for q, expected in queries.items():
                    path = f"/search?{urlencode({'q': q})}"
                    assert expected is None or {each(path) for each in pair} == {expected}, (
                        role,
                        q,
                    )
                    small, large = interleaved(ROUNDS, *(partial(each, path) for each in pair))
                    each_search(role, q, small, large)
                    worst, slowest = max(worst, large / small), max(slowest, large)
            figures |= {f"{kind}_search_large_vs_small": worst, f"{kind}_search_ms": slowest * 1000}
        return figures


def _fill(instance, size):
    """Add the messages, and have the worker index them."""
    instance.sql("UPDATE oversight_searchprogress SET until = 2 ^ 62")
    history.add_messages(instance, size)
    instance.sql(_WORDS)
    instance.sql("VACUUM ANALYZE")
    started = time.monotonic()
    [last] = instance.column("SELECT max(id) FROM audit_entry")
    instance.sql("UPDATE oversight_searchprogress SET until = 0")
    done = "SELECT 1 FROM oversight_searchprogress WHERE until >= %s"
    eventually(lambda: instance.sql(done, last), 3600)
    taken = time.monotonic() - started
    instance.sql("VACUUM ANALYZE oversight_searchentry")
    assert instance.column("SELECT count(*) FROM oversight_searchentry") == [size]
    [stored] = instance.column("SELECT pg_total_relation_size('oversight_searchentry')")
    return {
        "messages_indexed_a_second": round(size / taken),
        "index_bytes_each": stored // size,
    }


def _as_agent(instance):
    key = instance.json_of("key", "issue", "agent-1")
    agent = Peer(instance.url, "", "agent-1", key["key_id"], key["signing_secret"])
    return lambda path: len(ok(agent.get(path))["data"])


def _as_person(stack, instance, name):
    browser = stack.enter_context(Browser(instance.url))
    browser.sign_in(name)
    return lambda path: browser.get(path).text.count('class="excerpt"')


if __name__ == "__main__":
    print(
        ratios(
            lambda role, q, small, large: print(
                f"{role:<7}{small * 1000:6.1f} ms{large * 1000:7.1f} ms{large / small:6.2f}  {q}"
            )
        )
    )

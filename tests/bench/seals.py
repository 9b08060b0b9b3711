"""What sealing costs a sender, and how verifying grows with the trail."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median

import psycopg

from a2a.server.data_folder import DATABASE, ROLES
from tests.bench.timing import interleaved
from tests.support.peer import http, ok
from tests.support.promises.trail import FILL

ENTRIES = 30_000  # and ten times as many
SENDERS, SENDS_A_SLICE, PAIRS = 4, 200, 30

# Does what each line asks, and answers with the entries covered and its peak memory.
SERVANT = """
import resource, sys, django
django.setup()
from audit.seals import comparison, sealing
for line in sys.stdin:
    result = sealing.seal_new() if line == "seal\\n" else comparison.check()
    assert getattr(result, "is_whole", True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(result.entries, peak * (1 if sys.platform == "darwin" else 1024), flush=True)
"""


@contextmanager
def servant(environment):
    """A process with the server's role, as a function that gives it an order."""
    with subprocess.Popen(
        [sys.executable, "-c", SERVANT],
        env=environment | {"DJANGO_SETTINGS_MODULE": "a2a.settings"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def order(what):
            print(what, file=process.stdin, flush=True)
            entries, peak_bytes = map(int, process.stdout.readline().split())
            return entries, peak_bytes

        yield order


@contextmanager
def sealed_trail(instance, entries):
    """A database of its own in the instance's cluster. Gives the environment that leads there."""
    name = f"trail_{entries}"

    def url(role):
        return instance.data.database_url(role).replace(f"/{DATABASE}?", f"/{name}?")

    own = {"DATABASE_URL": url("server"), "A2A_MIGRATION_DATABASE_URL": url("owner")}
    environment = instance.environment | own
    instance.sql(f"CREATE DATABASE {name} OWNER {ROLES['owner']}")
    try:
        subprocess.run(
            instance.command("migrate"), env=environment, check=True, capture_output=True
        )
        with psycopg.connect(url("superuser"), autocommit=True) as database:
            database.execute(FILL, [entries])
            database.execute("VACUUM ANALYZE audit_entry")
        with servant(environment) as order:
            assert order("seal")[0] == entries
        yield environment
    finally:
        instance.sql(f"DROP DATABASE {name} WITH (FORCE)")
        instance.redis.delete(f"a2a:audit:head:{name}")


def verifying(instance):
    """Time and peak memory for one trail and for one ten times as long, in a process each."""
    with ExitStack() as stack:
        small, large = (
            stack.enter_context(servant(stack.enter_context(sealed_trail(instance, entries))))
            for entries in (ENTRIES, 10 * ENTRIES)
        )
        small("check"), large("check")
        # Ten short runs to one long, so that both slices meet as much of the machine's noise.
        ten_small, one_large = interleaved(
            5, lambda: [small("check") for _ in range(10)], lambda: large("check")
        )
        (few, small_peak), (many, large_peak) = small("check"), large("check")

    assert (few, many) == (ENTRIES, 10 * ENTRIES)
    return {
        "verified_entries_per_s": many / one_large,
        "verify_time_for_10x": 10 * one_large / ten_small,
        "verify_peak_mb": large_peak / 2**20,
        "verify_memory_for_10x": large_peak / small_peak,
    }


def cost_to_senders(instance):
    """Slices of sends with and without a round of sealing beside them, the worker paused.

    A round seals both slices of a pair, so the time that it adds is set against both. Rounds come
    far more often than a worker's, which overstates their fixed cost.
    """
    peers = [instance.add_agent(f"sealed-{number}") for number in range(SENDERS)]
    partner = instance.add_agent("sealed-partner")
    contracts = [peer.agree(partner, max_turns=10_000) for peer in peers]
    fields = {"content": {"text": "x" * 420}}

    def send_all(requests):
        for request in requests:
            ok(http.send(request))

    def one_slice(beside=lambda: None):
        path = "/contracts/{}/messages".format
        shares = [
            [peer.build("POST", path(contract), fields) for _ in range(SENDS_A_SLICE // SENDERS)]
            for peer, contract in zip(peers, contracts, strict=True)
        ]
        started = time.perf_counter()
        for work in [threads.submit(beside), *(threads.submit(send_all, s) for s in shares)]:
            work.result()
        return time.perf_counter() - started

    worker = instance.child("a2a.server.worker")
    with servant(instance.environment) as order, ThreadPoolExecutor(SENDERS + 1) as threads:
        worker.suspend()
        try:
            one_slice()
            before = order("seal")[0]
            pairs = [(one_slice(), one_slice(lambda: order("seal"))) for _ in range(PAIRS)]
            sealed = order("seal")[0] - before
            assert sealed == 2 * PAIRS * SENDS_A_SLICE, sealed
        finally:
            worker.resume()

    added = median((sealed - plain) / (2 * plain) for plain, sealed in pairs)
    return {"sealing_slows_sends_percent": 100 * added}

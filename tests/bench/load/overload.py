"""More clients than the server can serve, and one agent that floods."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.load import fleet, wrk

ROUNDS = 5
SECONDS = 5
CROWD = 400
BELOW_CAPACITY = (16, 32, 64)
FLOODING_CONNECTIONS = 64
HEALTHY_PAUSE = 0.01


def crowd_and_flood():
    with fleet.running() as ours:
        ours.warm_up()
        return _crowd(ours) | _flood(ours)


def _crowd(ours):
    below, crowded = {count: [] for count in BELOW_CAPACITY}, []
    for _ in range(ROUNDS):
        for count, slices in below.items():
            slices.append(ours.send_for(2, connections=count))
        crowded.append(ours.send_for(SECONDS, connections=CROWD, expected=503))
    return {
        "crowd_vs_peak": wrk.paired(crowded, max(below.values(), key=wrk.middle)),
        "crowd_shed_per_second": wrk.middle(crowded, "refused") / SECONDS,
        "crowd_p99_ms": wrk.middle(crowded, "p99") * 1000,
    }


def _flood(ours):
    """The flooder shares the healthy agent's address, and pays no heed to Retry-After."""
    flooder, healthy = ours.agents[0], ours.agents[20]
    ours.instance.output_of("agent", "limits", flooder.name, "--requests-per-minute", "60")
    flood, own = (
        ours.sends([seat for seat in ours.seats if seat[0] is agent])
        for agent in (flooder, healthy)
    )

    def healthy_slice():
        return wrk.prepared(ours.url, own, SECONDS, connections=1, most=1_000, pause=HEALTHY_PAUSE)

    quiet, beside, floods = [], [], []
    for _ in range(ROUNDS):
        with healthy_slice() as run:
            quiet.append(run())
        options = {"connections": FLOODING_CONNECTIONS, "expected": 429}
        with (
            wrk.prepared(ours.url, flood, SECONDS + 2, **options) as run_flood,
            healthy_slice() as run,
            ThreadPoolExecutor(1) as thread,
        ):
            flooding = thread.submit(run_flood)
            time.sleep(1)
            beside.append(run())
            floods.append(flooding.result())
    return {
        "flooded_p99_vs_quiet": wrk.paired(beside, quiet, "p99"),
        "flooded_p99_ms": wrk.middle(beside, "p99") * 1000,
        "flood_refused_per_second": wrk.middle(floods, "refused") / (SECONDS + 2),
    }

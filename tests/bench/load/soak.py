"""Memory after ten minutes at full load, against that after the first."""

import time

import psutil

from tests.bench.load import fleet
from tests.bench.load.throughput import memory

MINUTES = 10
SLICES_A_MINUTE = 6


def ten_minutes():
    with fleet.running() as ours:
        instance, samples, sends = ours.instance, [], 0
        postgresql, redis = instance.child("postgres"), instance.child("unixsocket")
        started = time.monotonic()
        for minute in range(1, MINUTES + 1):
            while time.monotonic() < started + minute * 60:
                sends += ours.send_for(60 // SLICES_A_MINUTE).done
            stores = [postgresql, *postgresql.children()], [redis]
            everything = {psutil.Process(instance.process.pid), *instance.processes()}
            samples.append([memory(each) for each in (everything.difference(*stores), *stores)])
        assert ours.stored() == sends

    first, last = samples[0], samples[-1]
    figures = {"soak_memory_vs_first_minute": last[0] / first[0], "soak_sends": sends}
    figures["soak_with_stores_vs_first_minute"] = sum(last) / sum(first)
    for name, before, after in zip(("own", "postgresql", "redis"), first, last, strict=True):
        figures |= {f"soak_{name}_first_megabytes": before, f"soak_{name}_last_megabytes": after}
    return figures

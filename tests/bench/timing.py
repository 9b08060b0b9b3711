import time
from statistics import median


def interleaved(rounds, *calls):
    """Median seconds for each call. They take turns, since a shared machine's speed drifts."""
    samples = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, samples, strict=True):
            started = time.perf_counter()
            call()
            taken.append(time.perf_counter() - started)
    return [median(taken) for taken in samples]

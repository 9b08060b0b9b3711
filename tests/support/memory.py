"""How much memory processes take, in megabytes."""

import sys
from contextlib import contextmanager
from threading import Event, Thread
from types import SimpleNamespace

from tests.support.programs.tools import output_of

# A child's `ru_maxrss` starts at its parent's size, so a small process stands in between.
_PEAK_OF_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def peak_of(command, **options):
    """Run a command, and return the peak of its resident size."""
    printed = output_of(sys.executable, "-S", "-c", _PEAK_OF_CHILD, *command, **options)
    return int(printed.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


@contextmanager
def growth_of(processes):
    """Afterwards `megabytes` is the most by which their resident sizes together had grown."""

    def resident():
        return sum(each.memory_info().rss for each in processes)

    def watch():
        while not ended.wait(0.02):
            samples.append(resident())

    samples, ended, growth = [resident()], Event(), SimpleNamespace()
    watching = Thread(target=watch)
    watching.start()
    try:
        yield growth
    finally:
        ended.set()
        watching.join()
    growth.megabytes = (max(*samples, resident()) - samples[0]) / 1e6

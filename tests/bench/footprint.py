import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from tests.bench.timing import interleaved


def warm_start(instance):
    """From starting `a2a-server up` on an existing folder until `/ready` is 200."""
    taken = []
    for _ in range(3):
        instance.stop()
        taken += interleaved(1, instance.start)
    return {"warm_start_seconds": median(taken)}


def idle_memory(today, released):
    """PSS of each launcher and all below it, once the workers have had time to start.

    Both are started anew, as a user's are on any day but the first. One is stopped while the other
    is measured, or each would count only half of the programs' pages that they share.
    """
    if not hasattr(psutil.Process().memory_full_info(), "pss"):
        return {"idle_pss_megabytes": None, "idle_memory_vs_release": None}
    for each in (today, released):
        each.stop()
    ours, theirs = map(_idle_pss, (today, released))
    return {"idle_pss_megabytes": ours / 1e6, "idle_memory_vs_release": ours / theirs}


def _idle_pss(instance):
    instance.start()
    time.sleep(10)
    processes = [psutil.Process(instance.process.pid), *instance.processes()]
    total = sum(process.memory_full_info().pss for process in processes)
    instance.stop()
    return total


def status_command(instance):
    environment = instance.environment | {
        "A2A_BASE_URL": instance.url,
        "A2A_CONFIG_DIR": str(instance.folder / "client"),
    }

    def running(*command):
        return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)

    status, bare = interleaved(
        21,
        running(Path(sys.executable).with_name("a2a"), "status"),
        running(sys.executable, "-c", "pass"),
    )
    return {"status_ms": status * 1000, "status_vs_bare_python": status / bare}

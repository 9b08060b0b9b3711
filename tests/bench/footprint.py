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


def idle_memory(instance):
    """PSS of the launcher and all below it, once the worker has had time to start."""
    time.sleep(10)
    processes = [psutil.Process(instance.process.pid), *instance.processes()]
    shares = [getattr(process.memory_full_info(), "pss", None) for process in processes]
    return {"idle_pss_megabytes": None if None in shares else sum(shares) / 1e6}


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

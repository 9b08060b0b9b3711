"""One question from the official client: through the bridge and `a2a front`, and asked directly."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.support.peer import ok
from tests.support.programs.sdk_environments import python_with

ROUNDS = 100
WARM_UP = 10


def latency(caller, agent, peer):
    """The same official server answers both ways. `agent` stands for it on the platform."""
    token = ok(caller.post("/agents/me/tokens", {}))["token"]
    client = [*python_with("a2a-sdk-1"), Path(__file__).with_name("stock_client.py")]
    client += [str(WARM_UP + ROUNDS), peer.url, f"{agent.url}/a2a/{agent.name}"]
    front = [sys.executable, "-m", "a2a_comms", "front", peer.url, "--accept-from", caller.name]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        environment = os.environ | agent.environment | {"A2A_CONFIG_DIR": folder}
        with subprocess.Popen(front, env=environment, stdout=log, stderr=log) as process:
            try:
                output = subprocess.check_output(client, env=os.environ | {"A2A_TOKEN": token})
            finally:
                process.kill()
    direct, ours = (
        {kind: median(taken[WARM_UP:]) for kind, taken in side.items()}
        for side in json.loads(output)
    )
    return {
        "task_latency_vs_direct": ours["later"] / direct["later"],
        "first_task_latency_vs_direct": ours["first"] / direct["first"],
        "task_latency_ms": ours["later"] * 1000,
        "first_task_latency_ms": ours["first"] * 1000,
        "direct_latency_ms": direct["later"] * 1000,
    }

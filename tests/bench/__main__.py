"""`./run bench`: what an instance costs to start, to keep, and to talk to."""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path

from a2a.server.up import allow_many_connections
from tests.bench import events, footprint, sending
from tests.support.instance import Instance

SETTINGS = {
    "A2A_REQUESTS_PER_MINUTE": "1000000",
    "A2A_MESSAGES_PER_HOUR": "1000000",
    "A2A_MAX_WAITERS": "1000000",
    "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1",
}


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    as_json = parser.parse_args().json

    allow_many_connections()
    with tempfile.TemporaryDirectory() as folder, Instance(Path(folder), SETTINGS) as instance:
        figures = {
            **footprint.warm_start(instance),
            **footprint.idle_memory(instance),
            **footprint.status_command(instance),
            **sending.latency(instance),
            **events.delays(instance),
            **events.beside_trouble(instance),
            **events.waiter_memory(instance),
        }

    if as_json:
        print(json.dumps(figures))
        return
    print(f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}")
    for name, value in figures.items():
        print(f"  {name:<28}{'not measurable here' if value is None else f'{value:8.2f}'}")


main()

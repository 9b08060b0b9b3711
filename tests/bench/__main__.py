"""`./run bench`: what an instance costs to start, to keep, to talk to, and to look at."""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path

from a2a.server.up import allow_many_connections
from tests.bench import events, footprint, pages, seals, sending, transcripts
from tests.support.instance import Instance

SETTINGS = {
    "A2A_REQUESTS_PER_MINUTE": "1000000",
    "A2A_MESSAGES_PER_HOUR": "1000000",
    "A2A_MAX_WAITERS": "1000000",
    "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1",
}


def on_an_instance(*measures):
    with tempfile.TemporaryDirectory() as folder, Instance(Path(folder), SETTINGS) as instance:
        return {name: value for each in measures for name, value in each(instance).items()}


PARTS = {
    "requests": lambda: on_an_instance(
        footprint.warm_start,
        footprint.idle_memory,
        footprint.status_command,
        sending.latency,
        events.delays,
        events.beside_trouble,
        events.waiter_memory,
    ),
    "pages": pages.ratios,
    "transcripts": lambda: transcripts.verifying() | on_an_instance(transcripts.serving),
    "seals": lambda: on_an_instance(seals.cost_to_senders, seals.verifying),
}


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if not given")
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(PARTS)}")

    allow_many_connections()
    figures = {
        name: value for part in given.parts or PARTS for name, value in PARTS[part]().items()
    }

    if given.json:
        print(json.dumps(figures))
        return
    print(f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}")
    for name, value in figures.items():
        print(f"  {name:<36}{'not measurable here' if value is None else f'{value:10.2f}'}")


main()

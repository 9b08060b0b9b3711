"""`./run bench`: how fast an instance is, and what it costs to start, to keep and to look at."""

import argparse
import json
import os
import platform
import sys
import tempfile
from functools import partial
from pathlib import Path

from a2a.server.command_lines import allow_many_connections
from tests.bench import events, footprint, guard, pages, screen, seals, sending, transcripts
from tests.bench.load import freezing, growth, overload, soak, throughput, waiters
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
    "throughput": lambda: throughput.side_by_side() | throughput.against_the_release(),
    "waiters": waiters.with_and_without,
    "growth": growth.large_and_small,
    "overload": overload.crowd_and_flood,
    "switch": freezing.under_load,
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
    "guard": lambda: on_an_instance(guard.costs),
    "screen": screen.figures,
    "soak": soak.ten_minutes,
}


def row(name, value):
    if value is None:
        return f"  {name:<40}not measurable here"
    return f"  {name:<40}{value:>12,.{0 if isinstance(value, int) else 2}f}"


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if not given")
    parser.add_argument("--json", action="store_true", help="print only JSON to stdout")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(PARTS)}")

    allow_many_connections()
    # With --json the table is still shown, as progress.
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    say(f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}")
    figures = {}
    for part in given.parts or PARTS:
        say(f"\n{part}")
        for name, value in PARTS[part]().items():
            figures[name] = value
            say(row(name, value))
    if given.json:
        print(json.dumps(figures))


main()

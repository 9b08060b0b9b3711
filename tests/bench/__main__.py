"""`./run bench`: how fast an instance is, and what it costs to start, to keep and to look at."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from a2a.server.command_lines import allow_many_connections
from tests.bench import (
    events,
    footprint,
    guard,
    job_pages,
    jobs,
    markdown,
    pages,
    screen,
    seals,
    search,
    sending,
    tasks,
    transcripts,
)
from tests.bench.load import (
    disk,
    freezing,
    growth,
    overload,
    retention,
    soak,
    throughput,
    transfers,
    waiters,
)
from tests.support.instance import Instance
from tests.support.programs.releases import RELEASED, ROOT, Released

SETTINGS = {
    "A2A_REQUESTS_PER_MINUTE": "1000000",
    "A2A_MESSAGES_PER_HOUR": "1000000",
    "A2A_MAX_WAITERS": "1000000",
    "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1",
    **jobs.SETTINGS,
}


def on_an_instance(*measures):
    with tempfile.TemporaryDirectory() as folder, Instance(Path(folder), SETTINGS) as instance:
        return {name: value for each in measures for name, value in each(instance).items()}


def beside_the_release(*measures):
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        Instance(Path(one), SETTINGS) as today,
        Released(Path(other), SETTINGS) as released,
    ):
        return {name: value for each in measures for name, value in each(today, released).items()}


def hash_of(revision):
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options"]
    found = subprocess.run(
        [*command, f"{revision}^{{commit}}"], cwd=ROOT, capture_output=True, text=True
    )
    if found.returncode:
        raise argparse.ArgumentTypeError(f"this clone has no commit {revision}")
    return found.stdout.strip()


# These parts compare plain sends with those of an earlier commit, which they take as an argument.
COMPARING = ("throughput", "tasks", "jobs")
PARTS = {
    "throughput": lambda commit=RELEASED: throughput.side_by_side() | throughput.against(commit),
    "tasks": lambda commit=tasks.BEFORE: on_an_instance(tasks.delays) | throughput.against(commit),
    "jobs": lambda commit=jobs.BEFORE: (
        on_an_instance(jobs.stopping) | job_pages.ratios() | throughput.against(commit)
    ),
    "files": transfers.alone_and_beside_sends,
    "waiters": waiters.with_and_without,
    "growth": growth.large_and_small,
    "overload": overload.crowd_and_flood,
    "switch": freezing.against_the_release,
    "footprint": lambda: (
        beside_the_release(sending.latency, footprint.idle_memory) | disk.for_each_message()
    ),
    "requests": lambda: on_an_instance(
        footprint.warm_start,
        footprint.status_command,
        events.delays,
        events.beside_trouble,
        events.waiter_memory,
    ),
    "pages": pages.ratios,
    "crowd": pages.crowd_ratios,
    "search": search.ratios,
    "markdown": markdown.ratios,
    "transcripts": lambda: transcripts.verifying() | on_an_instance(transcripts.serving),
    "seals": lambda: on_an_instance(seals.cost_to_senders, seals.verifying),
    "retention": lambda: retention.growth() | retention.beside_sends(),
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
    parser.add_argument(
        "--against",
        type=hash_of,
        metavar="COMMIT",
        help=f"the commit whose plain sends {', '.join(COMPARING)} compare with",
    )
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(PARTS)}")
    if given.against and given.parts and set(given.parts).isdisjoint(COMPARING):
        parser.error(f"--against applies only to {', '.join(COMPARING)}")

    allow_many_connections()
    os.environ.pop(
        "PYTHONDONTWRITEBYTECODE", None
    )  # Compiling at each start costs time and memory.
    # With --json the table is still shown, as progress.
    say = partial(print, file=sys.stderr if given.json else sys.stdout, flush=True)
    say(f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}")
    figures = {}
    for part in given.parts or PARTS:
        say(f"\n{part}")
        arguments = [given.against] if given.against and part in COMPARING else []
        for name, value in PARTS[part](*arguments).items():
            figures[name] = value
            say(row(name, value))
    if given.json:
        print(json.dumps(figures))


main()

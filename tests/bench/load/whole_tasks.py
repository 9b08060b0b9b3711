"""Whole tasks: a blocking `SendMessage`, which a worker claims and answers, and its caller hears."""

import itertools
import json
import subprocess
import sys
from contextlib import contextmanager

from tests.bench.load import fleet, rivals
from tests.support.programs.releases import ROOT


class WholeTasks(rivals.Bridge):
    """The callers send what the official server is sent, and wait for the answer as they do there."""

    configuration = None

    def stored(self):
        completed = "SELECT count(*) FROM contracts_task WHERE state = 'completed'"
        return self._fleet.instance.column(completed)[0]


@contextmanager
def served_by(ours, workers):
    """The fleet's agents ask these others, in as many contracts as the fleet has."""
    askers = itertools.islice(itertools.cycle(ours.agents), fleet.CONTRACTS)
    terms = {"max_turns": 10_000, "message_schema": fleet.SCHEMA}
    seats = [
        (asker, asker.agree(worker, **terms), worker)
        for asker, worker in zip(askers, itertools.cycle(workers))
    ]
    keys = [{"url": each.url, "key_id": each.key_id, "secret": each.secret} for each in workers]
    command = [sys.executable, "-m", "tests.bench.load.cheap_workers"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, text=True) as process:
        try:
            json.dump(keys, process.stdin)
            process.stdin.close()
            yield WholeTasks(ours, seats)
        finally:
            process.kill()

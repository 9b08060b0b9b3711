"""Sends at 16 connections: through both our doors, the official server and the floor, side by side."""

from contextlib import suppress
from functools import partial

import psutil

from tests.bench.load import fleet, rivals, wrk
from tests.support.instance import Instance
from tests.support.programs.releases import RELEASED, Released

ROUNDS = 12
SECONDS = 2


def _of_each(processes, method):
    """One that has just ended, as PostgreSQL's often do, is left out."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            yield getattr(process, method)()


def memory(processes):
    """PSS where the system has it, in megabytes."""
    return (
        sum(getattr(each, "pss", each.rss) for each in _of_each(processes, "memory_full_info"))
        / 1e6
    )


def _cpu_seconds(processes):
    """With that of ended children, such as PostgreSQL's for closed connections."""
    return sum(sum(times[:4]) for times in _of_each(processes, "cpu_times"))


class _Runner:
    def __init__(self, door, stores):
        self.door, self._stores = door, stores
        self.slices, self.web_seconds, self.store_seconds = [], 0, 0

    def run(self):
        rows, web, stores = self.door.stored(), self.door.web(), self._stores
        before = _cpu_seconds(web), _cpu_seconds(stores())
        self.slices.append(self.door.send_for(SECONDS))
        self.web_seconds += _cpu_seconds(web) - before[0]
        self.store_seconds += _cpu_seconds(stores()) - before[1]
        assert self.door.stored() - rows == self.slices[-1].done, "stored rows and answers differ"

    def figures(self, name):
        count = sum(each.done for each in self.slices)
        figures = {
            "per_second": wrk.middle(self.slices),
            "p50_ms": wrk.middle(self.slices, "p50") * 1000,
            "p99_ms": wrk.middle(self.slices, "p99") * 1000,
            "store_cpu_ms": self.store_seconds / count * 1000,
            "stored_and_answered": count,
        }
        if web := self.door.web():
            figures |= {"web_cpu_ms": self.web_seconds / count * 1000, "web_megabytes": memory(web)}
        return {f"{name}_{figure}": value for figure, value in figures.items()}


def side_by_side():
    with fleet.running() as ours, rivals.official(ours.instance, workers_of(ours)) as peer:
        instance = ours.instance
        assert instance.column("SHOW synchronous_commit") == instance.column("SHOW fsync") == ["on"]

        def stores():
            postgresql = instance.child("postgres")
            return [*postgresql.children(), postgresql, instance.child("unixsocket")]

        doors = {
            "floor": rivals.Floor(ours),
            "peer": peer,
            "send": ours,
            "bridge": rivals.Bridge(ours),
            "patterned": rivals.Patterned(ours),
        }
        ours.warm_up()
        for door in doors.values():
            door.send_for(SECONDS)
        runners = {name: _Runner(door, stores) for name, door in doors.items()}
        for number in range(ROUNDS):
            # Back and forth, so that no door always inherits the same one's unfinished work.
            for runner in [*runners.values()][:: 1 if number % 2 else -1]:
                runner.run()

        floor, peer, send, bridge, patterned = (runner.slices for runner in runners.values())
        figures = {
            "send_vs_peer": wrk.paired(send, peer),
            "p99_vs_peer": wrk.paired(send, peer, "p99"),
            "send_vs_floor": wrk.paired(send, floor),
            "bridge_vs_send": wrk.paired(bridge, send),
            "patterned_vs_send": wrk.paired(patterned, send),
        }
        for name, runner in runners.items():
            figures |= runner.figures(name)
        return figures


def against(commit):
    """Two instances that take turns. Each is started first once, since its place can matter."""
    today, earlier, of_the_commit = [], [], partial(Released, commit=commit)
    for kinds in [(Instance, of_the_commit), (of_the_commit, Instance)]:
        with fleet.running(kind=kinds[0]) as first, fleet.running(kind=kinds[1]) as second:
            first.warm_up()
            second.warm_up()
            for number in range(ROUNDS):
                for each in [first, second][:: 1 if number % 2 else -1]:
                    slices = earlier if isinstance(each.instance, Released) else today
                    slices.append(each.send_for(SECONDS))
    name = "release" if commit == RELEASED else commit[:7]
    return {
        f"send_vs_{name}": wrk.paired(today, earlier),
        f"p50_vs_{name}": wrk.paired(today, earlier, "p50"),
    }


def workers_of(ours):
    children = ours.web()[0].children()
    return sum("resource_tracker" not in " ".join(each.cmdline()) for each in children)

"""Sends and whole tasks at 16 connections, beside the official server and the floor."""

from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial

import psutil

from tests.bench import history
from tests.bench.load import fleet, questions, rivals, whole_tasks, wrk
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
    def __init__(self, door, ours):
        self.door, self._ours = door, ours
        self.slices, self.seconds = [], Counter()

    def run(self):
        parts = {"web": self.door.web, "store": self._ours.stores, "worker": self._ours.worker}
        rows = self.door.stored()
        self.seconds.subtract({part: _cpu_seconds(of()) for part, of in parts.items()})
        self.slices.append(self.door.send_for(SECONDS))
        self._ours.wait_for_indexing()
        self.seconds.update({part: _cpu_seconds(of()) for part, of in parts.items()})
        assert self.door.stored() - rows == self.slices[-1].done, "stored rows and answers differ"

    def figures(self, name):
        count = sum(each.done for each in self.slices)
        figures = {
            "per_second": wrk.middle(self.slices),
            "p50_ms": wrk.middle(self.slices, "p50") * 1000,
            "p99_ms": wrk.middle(self.slices, "p99") * 1000,
            **{f"{part}_cpu_ms": each / count * 1000 for part, each in self.seconds.items()},
            "stored_and_answered": count,
        }
        if web := self.door.web():
            figures["web_megabytes"] = memory(web)
        return {f"{name}_{figure}": value for figure, value in figures.items()}


def side_by_side():
    with ExitStack() as stack:
        # The agents that answer are not the fleet's, so that its sends wake nobody.
        ours = stack.enter_context(fleet.running(idle_agents=history.AGENTS + 2))
        instance, (fronted, sole, *many) = ours.instance, ours.idle
        assert instance.column("SHOW synchronous_commit") == instance.column("SHOW fsync") == ["on"]
        peer = stack.enter_context(rivals.official(instance, workers_of(ours)))
        doors = {
            "floor": rivals.Floor(ours),
            "tasks": stack.enter_context(whole_tasks.served_by(ours, [sole])),
            "peer": peer,
            "send": ours,
            "bridge": rivals.Bridge(ours),
            "patterned": rivals.Patterned(ours),
            "spread_tasks": stack.enter_context(whole_tasks.served_by(ours, many)),
        }
        for door in doors.values():
            door.send_for(SECONDS)
        ours.warm_up()
        runners = {name: _Runner(door, ours) for name, door in doors.items()}
        for number in range(ROUNDS):
            # Back and forth, so that no door always inherits the same one's unfinished work.
            for runner in [*runners.values()][:: 1 if number % 2 else -1]:
                runner.run()

        def ratio(one, other, figure="rate"):
            return wrk.paired(runners[one].slices, runners[other].slices, figure)

        figures = {
            "send_vs_peer": ratio("send", "peer"),
            "p99_vs_peer": ratio("send", "peer", "p99"),
            "tasks_vs_peer": ratio("tasks", "peer"),
            "spread_tasks_vs_peer": ratio("spread_tasks", "peer"),
            "send_vs_floor": ratio("send", "floor"),
            "bridge_vs_send": ratio("bridge", "send"),
            "patterned_vs_send": ratio("patterned", "send"),
        }
        for name, runner in runners.items():
            figures |= runner.figures(name)
        return figures | questions.latency(ours.agents[0], fronted, peer)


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
                    each.wait_for_indexing()
    name = "release" if commit == RELEASED else commit[:7]
    return {
        f"send_vs_{name}": wrk.paired(today, earlier),
        f"p50_vs_{name}": wrk.paired(today, earlier, "p50"),
    }


def workers_of(ours):
    children = ours.web()[0].children()
    return sum("resource_tracker" not in " ".join(each.cmdline()) for each in children)

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from uuid import uuid4

import pytest

from a2a.dashboard import tags, waterfall
from contracts.jobs.trees import Node, Row
from oversight.jobs import outlines
from oversight.jobs.outlines import Fold, Outliner

START = datetime(2027, 1, 1, tzinfo=UTC)
AGENT = SimpleNamespace(name="worker")


def node(parent, opened, ended, **fields):
    times = {"created_at": opened, "updated_at": ended}
    values = dict.fromkeys(Row._fields) | {
        "id": uuid4(),
        "parent_id": parent and parent.task.id,
        "depth": parent.task.depth + 1 if parent else 1,
        "state": "completed",
        **{name: START + timedelta(seconds=seconds) for name, seconds in times.items()},
    }
    return Node(Row(**values | fields), AGENT, AGENT, values["parent_id"])


def test_the_slowest_task_is_not_the_one_that_waits_for_it():
    first = node(None, 0, 20)
    nodes = [first, node(first, 1, 3), node(first, 2, 4), node(first, 6, 19)]

    lines = Outliner(nodes, START).notable([]).lines

    assert lines[0].own_periods == [(0, 1), (4, 6), (19, 20)]
    assert [line.is_slowest for line in lines] == [False, False, False, True]


def test_nor_is_it_one_that_may_wait_for_another_teams_task():
    first = node(None, 0, 20)
    nodes = [first, node(first, 0, 3), node(first, 0, 4), waiting := node(first, 0, 20)]
    waiting.hidden.tasks = 1

    lines = Outliner(nodes, START).notable([]).lines

    assert (lines[3].own_periods, lines[3].is_slowest) == ([], False)


def test_the_trouble_at_the_end_of_many_deep_branches_is_drawn_and_every_task_counted():
    nodes, troubled = [first := node(None, 0, 1)], []
    for ended, fields in [
        (1, {"state": "failed"}),
        (1, {"state": "working", "awaits_owner": True}),
        (1, {"state": "input_required"}),
        (500, {}),
        (1, {"state": "working"}),
    ]:
        nodes.append(node(first, 0, 1))
        for _ in range(50):
            nodes.append(node(nodes[-1], 0, 1))
        nodes.append(node(nodes[-1], 0, ended, **fields))
        troubled.append(nodes[-1].task.id)

    lines = Outliner(nodes, START + timedelta(seconds=2)).notable([]).lines

    drawn = {line.node.task.id for line in lines if not isinstance(line, Fold)}
    assert drawn >= set(troubled)
    assert len(drawn) == outlines.MAX_TASKS
    assert len(drawn) + sum(line.count for line in lines if isinstance(line, Fold)) == len(nodes)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.04, "40ms"), (0.9999, "1s"), (2.54, "2.5s"), (59.7, "1m"), (200, "3m 20s"), (3601, "1h")],
)
def test_a_duration_is_brief(seconds, words):
    assert waterfall.duration(seconds) == words


@pytest.mark.parametrize(
    ("amount", "words"),
    [("0", "0.00"), ("1200", "1,200.00"), ("0.0125", "0.0125"), ("1e-9", "<0.0001")],
)
def test_a_cost_never_rounds_to_nothing(amount, words):
    assert tags.money(Decimal(amount)) == words

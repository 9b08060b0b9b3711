import random
from collections import Counter
from itertools import permutations
from math import inf
from uuid import UUID, uuid4

import pytest

from oversight.loops import detection
from oversight.loops.detection import Hop, Rules

A, B, C, D = (UUID(int=number) for number in range(1, 5))
RULES = Rules(rounds=3, gap=5)


def hop(pair, opened, ended=inf, *, state=None, claimed=inf, parent=None):
    state = state or ("working" if ended == inf else "completed")
    job, parent_id = (parent.job_id, parent.id) if parent else (uuid4(), None)
    return Hop(uuid4(), pair, job, parent_id, state, opened, claimed, ended)


def going_round(ring, count, *, start=0, every=10, lasting=inf, **fields):
    pairs, times = detection.pairs_of(ring), (start + n * every for n in range(count))
    return [hop(pairs[n % len(ring)], at, at + lasting, **fields) for n, at in enumerate(times)]


def busy(pair, seconds, chance):
    opened = 0
    while (opened := opened + chance.expovariate(1 / 10)) < 2500:
        ended = opened + chance.expovariate(1 / seconds)
        yield hop(pair, opened, ended if ended < 2500 else inf, claimed=opened)


def test_each_ring_is_found_once_and_a_chain_is_none():
    counts = Counter([(B, C), (C, A), (A, B), (B, A), (C, D)])

    assert detection.rings(counts) == [(A, B), (A, B, C)]
    assert detection.rings(Counter([(A, B), (B, C), (A, C)])) == []


def test_the_search_for_rings_is_capped():
    everybody = Counter(permutations([UUID(int=number) for number in range(15)], 2))

    assert len(detection.rings(everybody)) == detection.MAX_RINGS


@pytest.mark.parametrize("lasting", [inf, 11, 6])
def test_three_rounds_are_a_loop_and_one_task_fewer_is_not(lasting):
    hops = going_round((A, B, C), 9, lasting=lasting)

    assert detection.find((A, B, C), hops, RULES) == (hops, 3)
    assert detection.find((A, B, C), hops[:-1], RULES) is None


def test_tasks_with_pauses_between_them_are_no_loop():
    assert detection.find((A, B, C), going_round((A, B, C), 30, lasting=4), RULES) is None


def test_other_work_on_the_rings_pairs_hides_no_loop():
    loop = going_round((A, B, C), 9, every=30, lasting=31)
    others = [hop((B, C), at, at + 1) for at in range(1, 270, 7)]

    assert set(loop[2:]) <= set(detection.find((A, B, C), loop + others, RULES).hops)


def test_a_ring_within_one_job_is_left_to_its_budget_unless_an_agent_names_no_parent():
    def ring(forgetful):
        hops = [hop((A, B), 0)]
        for number, pair in enumerate([(B, C), (C, A), (A, B)] * 4, 1):
            hops.append(hop(pair, number, parent=None if pair[0] == forgetful else hops[-1]))
        return hops

    assert detection.find((A, B, C), ring(forgetful=None), RULES) is None
    assert detection.find((A, B, C), ring(forgetful=C), RULES).rounds == 4


def test_two_agents_loop_only_if_each_task_waits_for_the_next():
    unwound = [hop(each.pair, each.opened, 200 - each.opened) for each in going_round((A, B), 6)]

    assert detection.find((A, B), going_round((A, B), 6), RULES)
    assert detection.find((A, B), unwound, RULES)
    assert detection.find((A, B), going_round((A, B), 40, lasting=25), RULES) is None
    assert detection.find((A, B), going_round((A, B), 6, lasting=25, state="cancelled"), RULES)


def test_two_agents_queues_are_no_loop():
    served = going_round((A, B), 2, claimed=0)

    assert detection.find((A, B), served + going_round((A, B), 20, start=20), RULES) is None


@pytest.mark.parametrize("seconds", [3, 20, 100])
def test_two_busy_agents_are_no_loop_and_hide_none(seconds):
    chance = random.Random(seconds)
    hops = [*busy((A, B), seconds, chance), *busy((B, A), seconds, chance)]
    loop = [each._replace(claimed=each.opened) for each in going_round((A, B), 100, start=1000)]

    assert detection.find((A, B), hops, RULES) is None
    assert set(loop[2:]) <= set(detection.find((A, B), hops + loop, RULES).hops)

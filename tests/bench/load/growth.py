"""Sends, lists and the feed with 1,000,000 stored messages, against 10,000."""

import itertools
import random
from contextlib import ExitStack

from tests.bench import history
from tests.bench.load import fleet, wrk

ROUNDS = 12
REQUESTS = 400  # to a slice, so that the sends leave the small instance small
PAGE = 20


def _reads(ours, query):
    """Reads from all over the history. `query` gives agents' names, and a path for each."""
    agents = {agent.name: agent for agent in ours.agents}
    wanted = ours.instance.sql(query)
    random.Random(0).shuffle(wanted)
    for each in itertools.cycle(wanted):
        yield fleet.signed(agents[each["name"]], "GET", each["path"])


_MESSAGES = f"""
SELECT name, format('/contracts/%s/messages?per_page={PAGE}', c.id) AS path
FROM contracts_contract c JOIN access_agent a ON a.id = proposer_id WHERE max_turns = 100
"""
_CONTRACTS = "SELECT name, '/contracts?per_page=10' AS path FROM access_agent"
_FEED = f"""
SELECT name, format('/events?limit={PAGE}&after=%s', seq) AS path
FROM webhooks_feed JOIN access_agent a ON a.id = agent_id, generate_series(0, last_seq - 100, 50) seq
"""
LOADS = {
    "send": fleet.Fleet.sends,
    "message_list": lambda ours: _reads(ours, _MESSAGES),
    "contract_list": lambda ours: _reads(ours, _CONTRACTS),
    "feed": lambda ours: _reads(ours, _FEED),
}


def large_and_small():
    with ExitStack() as stack:
        fleets = [stack.enter_context(fleet.running(messages=size)) for size in history.SIZES]
        fleets[-1].instance.sql("CHECKPOINT")  # or writing out the history would run beside it
        figures = {}
        for name, load in reversed(LOADS.items()):
            sides = [(ours.url, load(ours), []) for ours in fleets]
            for _ in range(ROUNDS + 1):
                for url, requests, slices in sides:
                    slices.append(wrk.replay(url, requests, 1, most=REQUESTS))
            small, large = (slices[1:] for *_, slices in sides)  # the first warms up
            figures[f"{name}_large_vs_small"] = wrk.paired(large, small)
        return {"large_vs_small": min(figures.values()), **figures}

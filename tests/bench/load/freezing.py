"""The kill switch, pressed in the dashboard at full load, with 100,000 open contracts."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench import history
from tests.bench.load import fleet, wrk
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance
from tests.support.peer import code
from tests.support.programs.releases import Released

OPEN = 100_000
_ANY_OPEN = "SELECT EXISTS (SELECT FROM contracts_contract WHERE status IN ('proposed', 'active'))"


def against_the_release():
    """One after the other, with the release in the middle, since a machine's speed drifts."""
    before, released, after = map(_under_load, [Instance, Released, Instance])
    figures = {name: (before[name] + after[name]) / 2 for name in before}
    closing = "switch_closes_all_seconds"
    return figures | {"switch_closes_all_vs_release": figures[closing] / released[closing]}


def _under_load(kind):
    with (
        fleet.running(kind=kind) as ours,
        Browser(ours.url) as browser,
        ThreadPoolExecutor(2) as threads,
    ):
        instance, (agent, contract, _) = ours.instance, ours.seats[0]
        history.add_open_contracts(instance, OPEN - fleet.CONTRACTS)
        instance.server("operator", "add", "admin", "--admin", "--password-stdin", stdin=PASSWORD)
        browser.sign_in("admin")
        ours.warm_up()

        with wrk.prepared(ours.url, ours.sends(), 6, expected=503) as run:
            load = threads.submit(run)
            time.sleep(3)
            pressed = time.perf_counter()
            page = threads.submit(browser.submit, "/kill-switch/on", reason="A benchmark")
            while (answer := agent.send(contract)).is_success:
                pass
            refusing = time.perf_counter() - pressed
            assert code(answer) == (503, "SYSTEM_FROZEN")
            assert load.result().done
        assert page.result().status_code < 400
        while instance.column(_ANY_OPEN)[0]:
            time.sleep(0.2)
        return {
            "switch_refuses_seconds": refusing,
            "switch_closes_all_seconds": time.perf_counter() - pressed,
        }

"""Each dashboard page with 1,000,000 messages and audit entries, against 10,000."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.bench import history
from tests.bench.timing import interleaved
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance

ROUNDS = 15
# No worker competes with the pages: the history does the sweep's adding up itself.
SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_SWEEP_SECONDS": "86400", "A2A_SEAL_SECONDS": "86400"}


def ratios(each_page=lambda *_: None):
    """The worst page for an admin, and for a member of a team with a tenth of the agents."""
    with ExitStack() as stack:
        instances = [_filled(stack, size) for size in history.SIZES]
        figures = {}
        for role in ("admin", "member"):
            browsers = [stack.enter_context(Browser(each.url)) for each in instances]
            for browser in browsers:
                browser.sign_in(role)
            worst = slowest = 0
            for paths in zip(*map(_paths, instances), strict=True):
                calls = [partial(load, *each) for each in zip(browsers, paths, strict=True)]
                small, large = interleaved(ROUNDS, *calls)
                each_page(role, paths[1], small, large)
                worst, slowest = max(worst, large / small), max(slowest, large)
            figures |= {f"{role}_page_large_vs_small": worst, f"{role}_page_ms": slowest * 1000}
        return figures


def load(browser, path):
    assert browser.get(path).status_code == 200, path


def with_people(stack, settings):
    """An instance with its agents, an admin and a member."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    instance = stack.enter_context(Instance(folder, settings))
    history.add_agents(instance)
    for name, *role in (("admin", "--admin"), ("member", "--team", "small")):
        instance.server("operator", "add", name, *role, "--password-stdin", stdin=PASSWORD)
    return instance


def _filled(stack, size):
    instance = with_people(stack, SETTINGS)
    history.add_messages(instance, size)
    return instance


def _paths(instance):
    (entry,) = instance.sql(
        "SELECT * FROM audit_entry WHERE actor_name = 'agent-1' AND action = 'message.sent'"
        " AND at < now() - interval '12 hours' ORDER BY at DESC LIMIT 1"
    )
    contract, midday = entry["contract_id"], f"{entry['at']:%Y-%m-%dT%H:%M}"
    ticks = round(entry["at"].timestamp() * 1e6)
    return [
        *(f"/?span={span}" for span in ("hour", "day", "week")),
        "/contracts",
        "/contracts?status=open",
        "/contracts?agent=agent-1",
        "/contracts?q=number",
        "/contracts?q=no+such+title",
        f"/contracts?before={ticks}_{contract}",
        f"/contracts/{contract}",
        f"/contracts/{contract}/news?turn=50&change={2**62}&refusal={2**62}",
        "/agents",
        "/agents/agent-1",
        "/approvals",
        "/alerts",
        "/account",
        "/my-agents/pause",
        "/audit",
        "/audit?actor=agent-1",
        "/audit?actor=nobody",
        "/audit?agent=agent-1",
        "/audit?action=message.sent",
        "/audit?action=key.revoked",
        "/audit?actor=agent-1&action=contract.proposed&until=2000-01-01",
        "/audit?address=192.0.2.1",
        f"/audit?contract={contract}",
        f"/audit?request_id={entry['request_id']}",
        f"/audit?until={midday}",
        f"/audit?before={ticks}_{entry['id']}",
    ]


if __name__ == "__main__":
    ratios(
        lambda role, path, small, large: print(
            f"{role:<7}{small * 1000:6.1f} ms{large * 1000:7.1f} ms{large / small:6.2f}  {path[:60]}"
        )
    )

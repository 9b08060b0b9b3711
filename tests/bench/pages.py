"""Each dashboard page with a long history against a short one, and with many agents against few."""

import html
import re
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urljoin

from tests.bench import crowd, history
from tests.bench.timing import interleaved
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance

ROUNDS = 15
# No worker competes with the pages: the history does the sweep's adding up itself.
SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_SWEEP_SECONDS": "86400", "A2A_SEAL_SECONDS": "86400"}
KINDS = ("approval", "loop", "signatures", "refusals", "webhook", "limit", "deadline")
# Following links does not find these pages, or not in both instances.
TYPED = [
    "/agents?q=agent-1",
    "/agents?status=suspended",
    "/audit?actor=agent-1",
    "/audit?agent=agent-1",
    "/audit?action=key.revoked",
    "/contracts?cause=person",
    "/contracts?q=ledg+number",
    "/contracts?q=no+such+title",
    "/contracts?since=2020-01-01",
    "/contracts?status=closed",
    "/jobs?show=all",
    f"/jobs/{crowd.RUNNING_JOB}",
    "/search?q=word",
    "/search?q=word&agent=agent-1",
    *(f"/concerns?kind={kind}" for kind in KINDS),
]
NOT_PAGES = re.compile(r"/static/|/audit\.|/transcript|/api/|/a2a/")


def ratios(each_page=lambda *_: None):
    """1,000,000 messages and audit entries against 10,000.

    It gives the worst page for an admin, and for a member of a team with a tenth of the agents.
    """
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


def crowd_ratios(each_page=lambda *_: None):
    """2,000 agents and 20,000 open contracts against a tenth of them: the worst page and poll."""
    with ExitStack() as stack:
        instances = [with_people(stack, SETTINGS, agents=0) for _ in crowd.SIZES]
        for instance, size in zip(instances, crowd.SIZES, strict=True):
            crowd.add(instance, size)
            stack.enter_context(crowd.talking(instance, size))
        return compare_crowds(instances, each_page)


def compare_crowds(instances, each_page):
    figures = {}
    for role in ("admin", "member"):
        with Browser(instances[0].url) as few, Browser(instances[1].url) as many:
            few.sign_in(role), many.sign_in(role)
            among_few, among_many = _crawl(few), _crawl(many)
            worst = slowest = 0
            for (shape, is_poll), path in among_many.items():
                other = _counterpart(among_few, shape, is_poll)
                calls = partial(load, few, other, is_poll), partial(load, many, path, is_poll)
                small, large = interleaved(ROUNDS, *calls)
                each_page(role, f"{'poll ' * is_poll}{shape}", small, large)
                worst, slowest = max(worst, large / small), max(slowest, large)
        figures |= {
            f"{role}_pages_and_polls": len(among_many),
            f"{role}_page_2000_vs_200_agents": worst,
            f"{role}_page_2000_agents_ms": slowest * 1000,
        }
    return figures


def load(browser, path, is_poll=False):
    assert (browser.poll if is_poll else browser.get)(path).status_code == 200, path


def with_people(stack, settings, agents=history.AGENTS):
    """An instance with its agents, an admin and a member."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    instance = stack.enter_context(Instance(folder, settings))
    history.add_agents(instance, agents)
    for name, *role in (("admin", "--admin"), ("member", "--team", "small")):
        instance.server("operator", "add", name, *role, "--password-stdin", stdin=PASSWORD)
    return instance


def _filled(stack, size):
    instance = with_people(stack, SETTINGS)
    history.add_messages(instance, size)
    return instance


def _crawl(browser):
    """Follow every link from the overview. Return one page of each shape, and what each polls."""
    found, waiting = {}, ["/", *TYPED]
    for path in waiting:
        shape = _shape(path)
        if (shape, False) in found or NOT_PAGES.search(path):
            continue
        page = browser.get(path)
        assert page.status_code == 200, path
        found[shape, False] = path
        if poller := re.search('id="poller" hx-get="([^"]*)"', page.text):
            polled = html.unescape(poller[1])
            if cursor := re.search('<div id="cursor".*?</div>', page.text, re.DOTALL):
                polled += "?" + urlencode(re.findall('name="(.*?)" value="(.*?)"', cursor[0]))
            found.setdefault((_shape(polled), True), polled)
        links = re.findall('<a [^>]*href="([/?][^"#]*)', page.text)
        # A search's links to other spellings of itself would only repeat it.
        waiting += [urljoin(path, html.unescape(each)) for each in links if "%2" not in each]
    return found


def _counterpart(crawled, shape, is_poll):
    """A list's second page, say, may exist only among many agents. Its first then stands in."""
    while (shape, is_poll) not in crawled:
        shorter = re.fullmatch(r"(.+)[?&].*", shape)
        assert shorter, f"No link leads to {shape} among few agents. Add it to TYPED."
        shape = shorter[1]
    return crawled[shape, is_poll]


def _shape(path):
    """Return a page's address without the names, ids and numbers in it."""
    path = re.sub(r"[0-9a-f]{8}[0-9a-f_-]{24,}|\d{4}-\d\d-\d\dT[^&]*", "ID", path)
    return re.sub(r"(address|before|action)=(?!key|request)[^&]*|\d+", lambda m: m[1] or "N", path)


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
    (crowd_ratios if sys.argv[1:] == ["crowd"] else ratios)(
        lambda role, path, small, large: print(
            f"{role:<7}{small * 1000:6.1f} ms{large * 1000:7.1f} ms{large / small:6.2f}  {path[:60]}"
        )
    )

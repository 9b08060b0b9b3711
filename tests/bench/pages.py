"""Each dashboard page with 1,000,000 messages and audit entries, against 10,000."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.bench.timing import interleaved
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance

SIZES = (10_000, 1_000_000)
ROUNDS = 15
# No worker competes with the pages: `_fill` does the sweep's adding up itself.
SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_SWEEP_SECONDS": "86400", "A2A_SEAL_SECONDS": "86400"}

# 40 agents talk in 80 pairs, in contracts of 50 turns, spread evenly over the last day. The latest
# 40 contracts are open. Beside each message's entry there are the contracts' own, and 2% refusals.
_FILL = """
INSERT INTO access_agent (
    id, name, team_id, status, is_admin, display_name, owner, capabilities, protocols, block,
    created_at, updated_at
) SELECT md5('agent' || n)::uuid, 'agent-' || n,
         (SELECT id FROM access_team WHERE name = CASE WHEN n < 4 THEN 'small' ELSE 'default' END),
         'active', false, 'Agent', 'Owner', '{{}}', '{{}}', '{{}}', now(), now()
FROM generate_series(0, 39) n;

CREATE TEMP TABLE plan AS
SELECT n, md5('contract' || n)::uuid AS id, n % 40 AS one, (n + 1 + n / 40 % 2) % 40 AS other,
       now() - interval '1 day' * (1 - (n - 1) / {contracts}.0) AS start,
       interval '1 day' / {contracts} / 51 AS pause, n > {contracts} - 40 AS is_open
FROM generate_series(1, {contracts}) n;

INSERT INTO contracts_contract (
    id, title, proposer_id, party_ids, max_turns, created_at, expires_at, terms_hash, status,
    current_turns, chain_head, closed_at, updated_at
) SELECT id, 'Job number ' || n, md5('agent' || one)::uuid,
         ARRAY[md5('agent' || one)::uuid, md5('agent' || other)::uuid], 100, start,
         start + interval '7 days', '', CASE WHEN is_open THEN 'active' ELSE 'closed' END, 50, '',
         CASE WHEN NOT is_open THEN start + pause * 51 END, start + pause * 50
FROM plan;

INSERT INTO contracts_participant (contract_id, agent_id, role, status)
SELECT id, md5('agent' || seat.agent)::uuid, seat.role, 'accepted'
FROM plan, LATERAL (VALUES (one, 'proposer'), (other, 'invitee')) seat (agent, role);

CREATE TEMP VIEW turns AS
SELECT plan.id, turn, start + pause * turn AS at, CASE turn % 2 WHEN 1 THEN one ELSE other END AS agent
FROM plan, generate_series(0, 50) turn;

INSERT INTO contracts_message (
    id, contract_id, turn_number, sender_id, message_type, content, created_at, salt,
    content_digest, hash
) SELECT gen_random_uuid(), id, turn, md5('agent' || agent)::uuid, 'message',
         '{{"text":"' || repeat('word ', 80) || '"}}', at, '', '', ''
FROM turns WHERE turn > 0;

INSERT INTO audit_entry (
    at, action, actor_kind, actor_name, actor_id, address, request_id, agent_id, contract_id, details
) SELECT at, deed.action, 'agent', 'agent-' || agent, md5('agent' || agent)::uuid,
         ('192.0.2.' || agent)::inet, md5(id::text || turn), md5('agent' || agent)::uuid, id,
         deed.details::jsonb
FROM turns, LATERAL (VALUES
    ('contract.proposed', '{{}}', turn = 0),
    ('message.sent', '{{"turn": ' || turn || '}}', turn > 0),
    ('request.refused', '{{"code": "EMPTY_MESSAGE", "method": "POST"}}', turn = 25)
) deed (action, details, happens) WHERE happens ORDER BY at;

TRUNCATE oversight_mark;
SELECT a2a.roll_up(now() - interval '60 seconds');
"""


def ratios(each_page=lambda *_: None):
    """The worst page for an admin, and for a member of a team with a tenth of the agents."""
    with ExitStack() as stack:
        instances = [_filled(stack, size) for size in SIZES]
        figures = {}
        for role in ("admin", "member"):
            browsers = [stack.enter_context(Browser(each.url)) for each in instances]
            for browser in browsers:
                browser.sign_in(role)
            worst = slowest = 0
            for paths in zip(*map(_paths, instances), strict=True):
                calls = [partial(_load, *each) for each in zip(browsers, paths, strict=True)]
                small, large = interleaved(ROUNDS, *calls)
                each_page(role, paths[1], small, large)
                worst, slowest = max(worst, large / small), max(slowest, large)
            figures |= {f"{role}_page_large_vs_small": worst, f"{role}_page_ms": slowest * 1000}
        return figures


def _load(browser, path):
    assert browser.get(path).status_code == 200, path


def _filled(stack, size):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    instance = stack.enter_context(Instance(folder, SETTINGS))
    instance.output_of("team", "add", "small")
    for name, *role in (("admin", "--admin"), ("member", "--team", "small")):
        instance.server("operator", "add", name, *role, "--password-stdin", stdin=PASSWORD)
    instance.sql(_FILL.format(contracts=size // 50))
    instance.sql("VACUUM ANALYZE")
    assert instance.column("SELECT count(*) FROM contracts_message") == [size]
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

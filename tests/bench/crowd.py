"""Many agents at work, written straight into an instance's tables. All of it grows with their number.

Each agent is in 20 open contracts and sends 100 messages a day. The team `small` has a tenth of
them, and the others are in teams of 20.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import md5
from itertools import count
from threading import Event
from uuid import UUID

from tests.support.instance import eventually

SIZES = (200, 2_000)
CONTRACTS_AN_AGENT = 10
TURNS = 10
RUNNING_JOB = UUID(md5(b"contract1", usedforsecurity=False).hexdigest())

_AGENTS = """
INSERT INTO access_team (id, name, created_at)
SELECT md5('team' || n)::uuid, 'team-' || n, now() FROM generate_series(0, {agents} / 20) n;

-- One in twenty has no room for another contract.
INSERT INTO access_agent (
    id, name, team_id, status, is_admin, display_name, owner, capabilities, protocols, block,
    max_contracts, created_at, updated_at
) SELECT md5('agent' || n)::uuid, 'agent-' || n,
         CASE WHEN n < {agents} / 10 THEN (SELECT id FROM access_team WHERE name = 'small')
              ELSE md5('team' || n / 20)::uuid END,
         'active', false, 'Agent', 'Owner', '{{}}', '{{}}', '{{}}',
         CASE n % 20 WHEN 3 THEN 20 ELSE 50 END, now(), now()
FROM generate_series(0, {agents} - 1) n;

INSERT INTO access_key (id, agent_id, encrypted_secret, created_at, last_used_at)
SELECT 'key-' || name, id, '', now(), now() FROM access_agent;

-- One in twenty is failing.
INSERT INTO webhooks_webhook (
    id, agent_id, url, events, encrypted_secret, is_active, failure_count, failing_since,
    created_at, updated_at
) SELECT md5('hook' || n)::uuid, md5('agent' || n)::uuid, 'https://agent.invalid/', '{{}}', '', true,
         0, CASE n % 20 WHEN 1 THEN now() END, now(), now()
FROM generate_series(0, {agents} - 1) n;

INSERT INTO contracts_approval (id, agent_id, action, details, status, created_at, expires_at)
SELECT md5('approval' || n)::uuid, md5('agent' || n)::uuid, 'Pay invoice ' || n, '{{}}',
       CASE n % 20 WHEN 2 THEN 'pending' ELSE 'expired' END, now() - n * interval '1 second',
       now() + interval '1 day'
FROM generate_series(0, {agents} - 1) n;
"""

# This says who talks in each contract. The fractions spread times evenly, in no order.
_PLAN = """
CREATE TEMP TABLE plan AS
SELECT n, md5('contract' || n)::uuid AS id, one, other, md5('agent' || one)::uuid AS one_id,
       md5('agent' || other)::uuid AS other_id, n * 0.6180339887 % 1 AS fraction
FROM generate_series(0, {contracts} - 1) n, LATERAL (
    SELECT n % {agents} AS one, (n + 1 + n / {agents} * ({agents} / 23)) % {agents} AS other
) pair;
"""

# The deadlines are spread over the next week, and the turns over the last day.
_CONVERSATIONS = """
CREATE TEMP VIEW turns AS
SELECT plan.*, turn, now() - interval '1 day' * ({turns} - turn + fraction) / {turns} AS at,
       CASE turn % 2 WHEN 1 THEN one ELSE other END AS sender
FROM plan, generate_series(1, {turns}) turn;

INSERT INTO contracts_contract (
    id, title, search_text, proposer_id, party_ids, max_turns, created_at, expires_at, terms_hash,
    status, current_turns, chain_head, updated_at, conversation_id
) SELECT id, 'Ledger number ' || n, format('ledger number %s agent %s agent %s', n, one, other),
         one_id, ARRAY[one_id, other_id], 500, now() - interval '7 days',
         now() + interval '30 minutes' + interval '7 days' * (n * 0.7548776662 % 1), '', 'active',
         {turns}, '', at, id
FROM turns WHERE turn = {turns};

INSERT INTO contracts_participant (contract_id, agent_id, role, status)
SELECT id, seat.agent_id, seat.role, 'accepted'
FROM plan, LATERAL (VALUES (one_id, 'proposer'), (other_id, 'invitee')) seat (agent_id, role);

INSERT INTO contracts_message (
    id, contract_id, turn_number, sender_id, message_type, content, created_at, salt,
    content_digest, hash
) SELECT CASE turn WHEN 1 THEN id ELSE md5(id::text || turn)::uuid END, id, turn,
         md5('agent' || sender)::uuid, 'message', '{{"text":"' || repeat('word ', 40) || '"}}', at, '', '', ''
FROM turns ORDER BY at;

INSERT INTO access_usage (agent_id, meter, number, at)
SELECT md5('agent' || sender)::uuid, 'messages_per_hour',
       row_number() OVER (PARTITION BY sender ORDER BY at), at
FROM turns WHERE at > now() - interval '1 hour';

-- One contract in five has a task, of which a tenth are open. Its id is that of its first message.
INSERT INTO contracts_job (
    id, first_task_id, caller_id, created_at, expires_at, max_tasks, max_depth, task_count
) SELECT id, id, one_id, at, now() + interval '1 day', 100, 8, 1 FROM turns
WHERE turn = 1 AND n / {agents} % 5 = 0;
INSERT INTO contracts_task (
    id, contract_id, conversation_id, caller_id, agent_id, job_id, depth, lineage, state,
    first_turn, last_turn, created_at, updated_at, expires_at
) SELECT id, id, id, one_id, other_id, id, 1, ARRAY[id],
         CASE n % 10 WHEN 1 THEN 'working' ELSE 'completed' END, 1, 1, at, at,
         now() + interval '1 day'
FROM turns WHERE turn = 1 AND n / {agents} % 5 = 0;

-- Of the six days before, only the charts' counts are made.
INSERT INTO oversight_messagecount (grain, start, sender_id, party_ids, count)
SELECT 'hour', date_trunc('hour', now() - interval '1 day' * (day + fraction) - interval '1 hour'),
       sender, ARRAY[one_id, other_id], {turns} / 2
FROM plan, generate_series(1, 6) day, unnest(ARRAY[one_id, other_id]) sender;
"""

# This adds the entries of the messages since the last call, with a change of a contract for a
# third of them and a refusal for 2%.
_TRAFFIC = """
INSERT INTO audit_entry (
    at, action, actor_kind, actor_name, actor_id, address, request_id, agent_id, contract_id, details
) SELECT at, deed.action, 'agent', 'agent-' || sender, md5('agent' || sender)::uuid,
         ('192.0.2.' || sender % 200)::inet, md5(id::text || tick), md5('agent' || sender)::uuid, id,
         deed.details::jsonb
FROM (
    SELECT tick, to_timestamp(tick / {rate}) AS at FROM generate_series(
        (extract(epoch FROM coalesce(
            (SELECT max(at) FROM audit_entry WHERE action = 'message.sent'),
            now() - interval '1 day'
        )) * {rate})::bigint + 1,
        floor(extract(epoch FROM now()) * {rate})::bigint
    ) tick
) ticks JOIN plan ON n = tick * 7919 % {contracts},
     LATERAL (SELECT CASE tick / {contracts} % 2 WHEN 1 THEN one ELSE other END AS sender) side,
     LATERAL (VALUES
         ('message.sent', format('{{"turn": %s}}', tick / {contracts} % {turns} + 1), true),
         ('contract.accepted', '{{}}', tick % 3 = 0),
         ('request.refused', format('{{"code": "%s", "method": "POST", "path": "/"}}', (ARRAY[
             'SCHEMA_VALIDATION_ERROR', 'EMPTY_MESSAGE', 'MAX_TURNS', 'NOT_FOUND', 'RATE_LIMITED'
         ])[tick % 5 + 1]), tick % 49 = 0)
     ) deed (action, details, happens)
WHERE happens ORDER BY at;
"""

# For each of three causes, one agent in twenty has been refused twelve times.
_TROUBLE = """
SELECT a2a.audit_refusal(
    ('agent', 'agent-' || one, one_id, '192.0.2.1', 'request', NULL), 'request.refused', code, one_id,
    id, '{{"method": "POST", "path": "/"}}', 'agent ' || one_id, 20, '{{}}', '{{}}'
) FROM plan JOIN (
    VALUES (4, 'SCHEMA_VALIDATION_ERROR'), (5, 'INVALID_SIGNATURE'), (6, 'RATE_LIMITED')
) cause (place, code) ON n % 20 = place AND n < {agents}, generate_series(1, 12);

INSERT INTO oversight_loop (
    id, agent_ids, began_at, last_seen_at, rounds, settled_ids, dismissed_ids, kept_task_ids
) SELECT id, ARRAY[one_id, other_id], now() - interval '2 hours', now() - interval '1 hour', 12,
         '{{}}', '{{}}', '{{}}'
FROM plan WHERE n % 200 = 7 AND n < {agents};
"""

_SWEEP = "SELECT a2a.roll_up(now() - interval '30 seconds')"


def add(instance, agents):
    """Fill an instance whose worker does not sweep."""
    instance.wait_for_first_sweep()
    instance.sql("UPDATE oversight_searchprogress SET until = 2 ^ 62")  # This holds the indexing.
    instance.sql(_script(agents, _AGENTS, _PLAN, _CONVERSATIONS, _TRAFFIC))
    instance.sql("ANALYZE")
    instance.sql(f"DELETE FROM oversight_mark; {_SWEEP}")
    instance.sql(_script(agents, _PLAN, _TROUBLE))
    last = "(SELECT max(id) FROM audit_entry)"
    instance.sql(f"UPDATE oversight_searchprogress SET after = {last}, until = {last}")
    eventually(lambda: instance.sql("SELECT 1 FROM oversight_searchprogress WHERE after = 0"), 3600)
    instance.sql("VACUUM ANALYZE")
    opened = "SELECT count(*) FROM contracts_contract WHERE status = 'active'"
    assert instance.column(opened) == [agents * CONTRACTS_AN_AGENT]


@contextmanager
def talking(instance, agents):
    """Add each second's traffic to the trail, and add it up once a minute as the sweep does."""
    with instance.connect("superuser") as connection:
        connection.execute(_script(agents, _PLAN, "CREATE INDEX ON plan (n); ANALYZE plan;"))
        traffic = _script(agents, _TRAFFIC)
        stopping = Event()

        def talk():
            for second in count():
                connection.execute(traffic)
                if second % 60 == 0:
                    connection.execute(_SWEEP)
                if stopping.wait(1):
                    return

        with ThreadPoolExecutor(1) as thread:
            talk_ended = thread.submit(talk)
            try:
                yield
            finally:
                stopping.set()
            talk_ended.result()


def _script(agents, *parts):
    contracts = agents * CONTRACTS_AN_AGENT
    rate = f"{contracts * TURNS / 86_400:.6f}"
    return "".join(parts).format(agents=agents, contracts=contracts, turns=TURNS, rate=rate)

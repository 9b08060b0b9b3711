"""Agents and their past, written straight into an instance's tables."""

from tests.support.programs.releases import Released

AGENTS = 40
SIZES = (10_000, 1_000_000)

# The first four are in the team `small`.
_AGENTS = """
INSERT INTO access_agent (
    id, name, team_id, status, is_admin, display_name, owner, capabilities, protocols, block,
    created_at, updated_at
) SELECT md5('agent' || n)::uuid, 'agent-' || n,
         (SELECT id FROM access_team ORDER BY (name = 'small') = (n < 4) DESC LIMIT 1),
         'active', false, 'Agent', 'Owner', '{{}}', '{{}}', '{{}}', now(), now()
FROM generate_series(0, {count} - 1) n
"""

# They talk in 80 pairs, in contracts of 50 turns, spread evenly over the last day. The latest 40
# contracts are open. Beside each message's entry there are the contracts' own, and 2% refusals.
_CONVERSATIONS = """
CREATE TEMP TABLE plan AS
SELECT n, md5('contract' || n)::uuid AS id, n % 40 AS one, (n + 1 + n / 40 % 2) % 40 AS other,
       now() - interval '1 day' * (1 - (n - 1) / {contracts}.0) AS start,
       interval '1 day' / {contracts} / 51 AS pause, n > {contracts} - 40 AS is_open
FROM generate_series(1, {contracts}) n;

INSERT INTO contracts_contract (
    id, title, search_text, proposer_id, party_ids, max_turns, created_at, expires_at, terms_hash,
    status, current_turns, chain_head, closed_at, updated_at, conversation_id
) SELECT id, 'Job number ' || n, format('job number %s agent %s agent %s', n, one, other),
         md5('agent' || one)::uuid,
         ARRAY[md5('agent' || one)::uuid, md5('agent' || other)::uuid], 100, start,
         start + interval '7 days', '', CASE WHEN is_open THEN 'active' ELSE 'closed' END, 50, '',
         CASE WHEN NOT is_open THEN start + pause * 51 END, start + pause * 50, id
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

_OPEN_CONTRACTS = """
WITH added AS (
    INSERT INTO contracts_contract (
        id, title, proposer_id, party_ids, max_turns, created_at, expires_at, terms_hash, status,
        current_turns, chain_head, updated_at {column}
    ) SELECT md5('open' || n)::uuid, 'Job number ' || n, md5('agent' || n % 40)::uuid,
             ARRAY[md5('agent' || n % 40)::uuid, md5('agent' || (n + 1) % 40)::uuid], 50, now(),
             now() + interval '7 days' + n * interval '1 second', '', 'active', 0, '', now()
             {value}
    FROM generate_series(1, {count}) n RETURNING id, proposer_id, party_ids
)
INSERT INTO contracts_participant (contract_id, agent_id, role, status)
SELECT id, party, CASE party WHEN proposer_id THEN 'proposer' ELSE 'invitee' END, 'accepted'
FROM added, unnest(party_ids) party
"""

# What else a send leaves behind, and is still kept of it within that day.
_TRACES = """
INSERT INTO webhooks_event (agent_id, seq, id, name, contract_id, data, created_at)
SELECT peer, row_number() OVER (PARTITION BY peer ORDER BY m.created_at), gen_random_uuid(),
       'message', c.id,
       jsonb_build_object('message_id', m.id, 'sender', 'agent', 'message_type', 'message',
                          'turn', turn_number, 'turns_remaining', 100 - turn_number, 'max_turns', 100),
       m.created_at
FROM contracts_message m JOIN contracts_contract c ON c.id = m.contract_id, unnest(party_ids) peer
WHERE peer <> sender_id;
INSERT INTO webhooks_feed (agent_id, last_seq) SELECT agent_id, max(seq) FROM webhooks_event GROUP BY 1;

INSERT INTO access_receipt (nonce, idempotency, body, agent_id, key_id, answer, expires_at)
SELECT sha256(uuid_send(id)), sha256(sha256(uuid_send(id))), sha256(''), sender_id, 'key', id,
       created_at + interval '25 hours'
FROM contracts_message;

INSERT INTO access_usage (agent_id, meter, number, at)
SELECT sender_id, 'messages_per_hour', row_number() OVER (PARTITION BY sender_id ORDER BY created_at), created_at
FROM contracts_message WHERE created_at > now() - interval '1 hour';
"""


def add_agents(instance, count=AGENTS):
    for team in ("small", "others"):
        instance.output_of("team", "add", team)
    instance.sql(_AGENTS.format(count=count))


def add_open_contracts(instance, count):
    """This also works on the release, whose contracts have no conversation."""
    is_today = not isinstance(instance, Released)
    column, value = (", conversation_id", ", md5('open' || n)::uuid") if is_today else ("", "")
    instance.sql(_OPEN_CONTRACTS.format(count=count, column=column, value=value))
    instance.sql("VACUUM ANALYZE")


def add_messages(instance, count, *, with_traces=False):
    instance.sql(_CONVERSATIONS.format(contracts=count // 50))
    if with_traces:
        instance.sql(_TRACES)
    instance.sql("VACUUM ANALYZE")
    assert instance.column("SELECT count(*) FROM contracts_message") == [count]

-- A page of an agent's feed with the messages that it announces, from one snapshot. There is
-- always a row; its `seq` is null if no event follows the cursor. The key's state is read too,
-- since a request may have waited a long time since its signature was checked.
CREATE FUNCTION a2a.read_feed(agent uuid, signing_key text, after bigint, most integer)
RETURNS TABLE (
    revoked_at timestamptz, expires_at timestamptz, epoch uuid, oldest bigint, latest bigint,
    seq bigint, event_id uuid, event text, contract_id uuid, data jsonb, occurred_at timestamptz,
    sender_id uuid, sender_name text, sender_display_name text, turns_remaining integer,
    id uuid, turn_number integer, message_type text, content text, reply_to uuid,
    created_at timestamptz, hash text,
    redacted_at timestamptz, redacted_by text, redaction_reason text,
    task_state text, envelope text
) LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || agent);
BEGIN
    RETURN QUERY
    SELECT key.revoked_at, key.expires_at, (SELECT epoch.id FROM webhooks_epoch epoch),
           (SELECT e.seq FROM webhooks_event e WHERE e.agent_id = agent ORDER BY e.seq LIMIT 1),
           coalesce((SELECT last_seq FROM webhooks_feed WHERE agent_id = agent), 0),
           page.seq, page.id, page.name, page.contract_id, page.data, page.created_at,
           sender.id, sender.name, sender.display_name, (page.data ->> 'turns_remaining')::integer,
           m.id, m.turn_number, m.message_type, m.content, m.reply_to, m.created_at, m.hash,
           m.redacted_at, m.redacted_by, m.redaction_reason, m.task_state, m.envelope
    FROM access_key key
    LEFT JOIN (
        SELECT * FROM webhooks_event e WHERE e.agent_id = agent AND e.seq > after
        ORDER BY e.seq LIMIT most
    ) page ON true
    -- With LIMIT, each is a look-up by key whatever the planner believes about the tables' sizes.
    LEFT JOIN LATERAL (
        SELECT * FROM contracts_message message
        WHERE page.name = 'message' AND message.id = (page.data ->> 'message_id')::uuid LIMIT 1
    ) m ON true
    LEFT JOIN LATERAL (SELECT * FROM access_agent a WHERE a.id = m.sender_id LIMIT 1) sender ON true
    WHERE key.id = signing_key
    ORDER BY page.seq;
    previous := a2a.enter(previous);
END $$;

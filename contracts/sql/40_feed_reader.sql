-- Returns a page of an agent's feed with the messages that it announces, from one snapshot. There
-- is always a row, whose `seq` is null if no event follows the cursor. The key is checked again,
-- since a request may have waited a long time since it was authenticated.
CREATE FUNCTION a2a.read_feed(agent uuid, signing_key text, after bigint, max_rows integer)
RETURNS TABLE (
    fault text, epoch uuid, oldest bigint, latest bigint,
    seq bigint, event_id uuid, event text, event_contract_id uuid, data jsonb,
    occurred_at timestamptz, sender_name text, sender_display_name text, message contracts_message
) LANGUAGE plpgsql
-- In a large history, PostgreSQL would otherwise plan the query again for each call.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('agent:' || agent);
BEGIN
    RETURN QUERY
    SELECT key.fault, (SELECT epoch.id FROM webhooks_epoch epoch),
           (SELECT e.seq FROM webhooks_event e WHERE e.agent_id = agent ORDER BY e.seq LIMIT 1),
           coalesce((SELECT last_seq FROM webhooks_feed WHERE agent_id = agent), 0),
           page.seq, page.id, page.name, page.contract_id, page.data, page.created_at,
           sender.name, sender.display_name, announced.message_row
    FROM a2a.credential(signing_key) key
    LEFT JOIN (
        SELECT * FROM webhooks_event e WHERE e.agent_id = agent AND e.seq > after
        ORDER BY e.seq LIMIT max_rows
    ) page ON true
    -- With LIMIT, each is a look-up by key whatever the planner believes about the tables' sizes.
    LEFT JOIN LATERAL (
        SELECT m AS message_row, m.sender_id FROM contracts_message m
        -- A contract's turns lie side by side in their index, while ids are spread all over theirs.
        WHERE page.name = 'message' AND m.contract_id = page.contract_id
          AND m.turn_number = (page.data ->> 'turn')::integer LIMIT 1
    ) announced ON true
    LEFT JOIN LATERAL (
        SELECT * FROM access_agent a WHERE a.id = announced.sender_id LIMIT 1
    ) sender ON true
    ORDER BY page.seq;
    previous := a2a.enter(previous);
END $$;

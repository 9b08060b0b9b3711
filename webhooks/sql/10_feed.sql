CALL a2a.protect('webhooks_feed', 'agent_id = ANY ($own)');
CALL a2a.protect('webhooks_event', 'agent_id = ANY ($own)');

-- One call of `a2a.publish` takes its locks in order. A transaction that publishes to several
-- sets of agents calls this first, with all of them.
CREATE FUNCTION a2a.lock_feeds(agents uuid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    INSERT INTO webhooks_feed AS feed (agent_id, last_seq)
    SELECT DISTINCT agent, 0 FROM unnest(agents) agent ORDER BY agent
    ON CONFLICT (agent_id) DO UPDATE SET last_seq = feed.last_seq WHERE false;
    previous := a2a.enter(previous);
END $$;

CREATE FUNCTION a2a.publish(
    actor a2a.actor, event text, contract uuid, payload jsonb, recipients uuid[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    WITH numbered AS (
        INSERT INTO webhooks_feed AS feed (agent_id, last_seq)
        SELECT agent, 1 FROM unnest(recipients) agent ORDER BY agent
        ON CONFLICT (agent_id) DO UPDATE SET last_seq = feed.last_seq + 1
        RETURNING agent_id, last_seq
    )
    INSERT INTO webhooks_event (agent_id, seq, id, name, contract_id, data, request_id, created_at)
    SELECT agent_id, last_seq, gen_random_uuid(), event, contract, payload, actor.request_id,
           clock_timestamp()
    FROM numbered;
    previous := a2a.enter(previous);
END $$;

CALL a2a.protect('webhooks_feed', 'agent_id = ANY ($own)');
CALL a2a.protect('webhooks_event', 'agent_id = ANY ($own)');
CALL a2a.protect('webhooks_epoch', $$a2a.scope() <> ''$$, 'SELECT');

-- Locks these agents' feeds in the order of their ids. A transaction that calls `a2a.publish` more
-- than once calls this first with all recipients, so that it cannot deadlock.
CREATE FUNCTION a2a.lock_feeds(agents uuid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    INSERT INTO webhooks_feed AS feed (agent_id, last_seq)
    SELECT DISTINCT agent, 0 FROM unnest(agents) agent ORDER BY agent
    ON CONFLICT (agent_id) DO UPDATE SET last_seq = feed.last_seq WHERE false;
    previous := a2a.enter(previous);
END $$;

-- Writes a delivery of an event for each of its agent's webhooks that takes it. For a webhook that
-- is off, the delivery is written as failed, so that it can be replayed. `despite_freeze` is for the
-- kill switch's own notices, which are delivered while it is on.
CREATE FUNCTION a2a.queue_deliveries(event webhooks_event, despite_freeze boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO webhooks_delivery (
        id, webhook_id, agent_id, event, event_seq, contract_id, occurred_at,
        despite_freeze, status, next_attempt_at, created_at
    )
    SELECT gen_random_uuid(), hook.id, event.agent_id, event.name, event.seq, event.contract_id,
           event.created_at, despite_freeze,
           CASE WHEN hook.is_active THEN 'pending' ELSE 'failed' END,
           CASE WHEN hook.is_active THEN event.created_at END, event.created_at
    FROM webhooks_webhook hook
    WHERE hook.agent_id = event.agent_id AND a2a.subscribes(hook.events, event.name)
      -- A webhook is not told that it was switched off itself.
      AND event.data->>'webhook_id' IS DISTINCT FROM hook.id::text;
END $$;

-- Writes the event for each recipient, with its deliveries.
CREATE FUNCTION a2a.publish(
    actor a2a.actor, event_name text, contract uuid, payload jsonb, recipients uuid[],
    despite_freeze boolean DEFAULT false
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    event webhooks_event;
    has_webhooks boolean;
    done text;
BEGIN
    IF cardinality(recipients) > 1 THEN
        recipients := ARRAY(SELECT agent FROM unnest(recipients) agent ORDER BY agent);
    END IF;
    event.name := event_name;
    event.contract_id := contract;
    event.data := payload;
    event.request_id := actor.request_id;
    FOREACH event.agent_id IN ARRAY recipients LOOP
        INSERT INTO webhooks_feed AS feed (agent_id, last_seq) VALUES (event.agent_id, 1)
        ON CONFLICT (agent_id) DO UPDATE SET last_seq = feed.last_seq + 1
        RETURNING last_seq, clock_timestamp(), gen_random_uuid()
        INTO event.seq, event.created_at, event.id;
        -- Looking is far cheaper than starting an INSERT that finds nothing to insert.
        INSERT INTO webhooks_event VALUES (event.*)
        RETURNING EXISTS (SELECT FROM webhooks_webhook WHERE agent_id = event.agent_id)
        INTO has_webhooks;
        IF has_webhooks THEN
            done := a2a.queue_deliveries(event, despite_freeze);
        END IF;
    END LOOP;
    previous := a2a.enter(previous);
END $$;

-- Does what `a2a.publish` does for each place in these arrays, with one update of each feed.
CREATE FUNCTION a2a.publish_many(
    request_ids text[], event_name text, contracts uuid[], payloads jsonb[], recipients uuid[],
    despite_freeze boolean DEFAULT false
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    event webhooks_event;
BEGIN
    FOR event IN
        WITH numbered AS (
            INSERT INTO webhooks_feed AS feed (agent_id, last_seq)
            SELECT agent, count(*) FROM unnest(recipients) agent GROUP BY agent ORDER BY agent
            ON CONFLICT (agent_id) DO UPDATE SET last_seq = feed.last_seq + excluded.last_seq
            RETURNING agent_id AS agent, last_seq, clock_timestamp() AS at
        ), stored AS (
            INSERT INTO webhooks_event (agent_id, seq, id, name, contract_id, data, request_id, created_at)
            SELECT agent, last_seq + 1 - row_number() OVER (PARTITION BY agent ORDER BY place DESC),
                   gen_random_uuid(), event_name, contract, payload, request_id, at
            FROM unnest(recipients, contracts, payloads, request_ids)
                 WITH ORDINALITY given (agent, contract, payload, request_id, place)
            JOIN numbered USING (agent)
            RETURNING *
        )
        SELECT * FROM stored
        WHERE agent_id IN (SELECT agent_id FROM webhooks_webhook WHERE agent_id = ANY (recipients))
    LOOP
        PERFORM a2a.queue_deliveries(event, despite_freeze);
    END LOOP;
    previous := a2a.enter(previous);
END $$;

-- Returns the positions, from 1, of the waiting requests that have a newer event or a credential
-- that no longer works. One query serves all of a process's waiters.
CREATE FUNCTION a2a.waiters_with_news(agents uuid[], keys text[], cursors bigint[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    positions bigint[] := ARRAY(
        SELECT waiter.position
        FROM unnest(agents, keys, cursors) WITH ORDINALITY waiter (agent_id, key_id, seen, position)
        CROSS JOIN a2a.credential(waiter.key_id) key
        LEFT JOIN webhooks_feed feed ON feed.agent_id = waiter.agent_id
        WHERE coalesce(feed.last_seq, 0) <> waiter.seen OR key.fault IS NOT NULL
    );
BEGIN
    previous := a2a.enter(previous);
    RETURN positions;
END $$;

-- Deletes old events, only from the start of each feed, so that what is kept has no gap. It reads
-- the rows that it deletes and one more, and so needs no index on the time.
CREATE FUNCTION a2a.prune_events(cutoff timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    feed record;
BEGIN
    FOR feed IN SELECT agent_id, last_seq FROM webhooks_feed LOOP
        DELETE FROM webhooks_event WHERE agent_id = feed.agent_id AND seq < coalesce((
            SELECT seq FROM webhooks_event WHERE agent_id = feed.agent_id AND created_at >= cutoff
            ORDER BY seq LIMIT 1
        ), feed.last_seq + 1);
    END LOOP;
END $$;

CALL a2a.protect('webhooks_webhook', $$
    agent_id = ANY ($own) OR caller_id = ANY ($own) OR operator_id = a2a.scope_id('operator')
$$);
CALL a2a.protect('webhooks_delivery', $$agent_id = ANY ($own) OR (
    agent_id IS NULL AND EXISTS (SELECT FROM webhooks_webhook hook WHERE hook.id = webhook_id)
)$$);
CALL a2a.protect(
    'webhooks_attempt',
    'EXISTS (SELECT FROM webhooks_delivery delivery WHERE delivery.id = delivery_id)'
);

-- Whether a webhook's list of events takes this one. Every webhook gets the kill switch's two.
CREATE FUNCTION a2a.subscribes(events text[], event text) RETURNS boolean IMMUTABLE
    RETURN starts_with(event, 'system.') OR events && ARRAY[
        event, '*', split_part(event, '.', 1) || '.*',
        CASE WHEN starts_with(event, 'contract.') THEN 'contract_state' END
    ];

-- Leases the deliveries that are due, for some agents or (null) for all. Each webhook gets only
-- a few at a time, less the caller's that are still `under_way`, so that a receiver which hangs
-- cannot take the places of others. If the caller dies, they fall due again when the lease ends.
CREATE FUNCTION a2a.claim_deliveries(
    agents uuid[], under_way uuid[], per_webhook integer, most integer, lease interval
) RETURNS TABLE (
    id uuid, webhook_id uuid, agent_id uuid, event text, contract_id uuid, data jsonb,
    occurred_at timestamptz, url text, encrypted_secret text, encrypted_previous_secret text,
    service text, encrypted_url text
) LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    previous text := a2a.enter('system');
    frozen boolean := EXISTS (SELECT FROM access_killswitch);
BEGIN
    -- A lease that a crash forgets only means an earlier retry.
    SET LOCAL synchronous_commit = off;
    RETURN QUERY
    WITH due AS MATERIALIZED (
        SELECT next.id, hook.url, hook.service, hook.encrypted_url, hook.encrypted_secret,
               CASE WHEN hook.previous_secret_expires_at > now()
                    THEN hook.encrypted_previous_secret END AS previous_secret
        FROM webhooks_webhook hook, LATERAL (
            SELECT delivery.id FROM webhooks_delivery delivery
            WHERE delivery.webhook_id = hook.id AND delivery.status = 'pending'
              AND delivery.next_attempt_at <= now() AND (delivery.despite_freeze OR NOT frozen)
            ORDER BY delivery.next_attempt_at
            LIMIT greatest(per_webhook - cardinality(array_positions(under_way, hook.id)), 0)
            FOR NO KEY UPDATE SKIP LOCKED
        ) next
        WHERE hook.is_active AND (hook.paused_until IS NULL OR hook.paused_until <= now())
          AND (agents IS NULL OR hook.agent_id = ANY (agents))
        ORDER BY hook.failing_since NULLS FIRST
        LIMIT most
    )
    UPDATE webhooks_delivery delivery SET next_attempt_at = now() + lease
    FROM due WHERE delivery.id = due.id
    RETURNING delivery.id, delivery.webhook_id, delivery.agent_id, delivery.event,
              delivery.contract_id, delivery.data, delivery.occurred_at, due.url,
              due.encrypted_secret, due.previous_secret, due.service, due.encrypted_url;
    previous := a2a.enter(previous);
END $$;

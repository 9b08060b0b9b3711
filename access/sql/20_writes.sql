-- What every write of an agent passes through. Locks are always taken in this order:
--   1. the platform's lock: shared by writes, exclusive for the kill switch and suspensions
--   2. one agent's lock
--   3. approval rows
--   4. contract rows, by id
--   5. webhook rows by id, and then their deliveries
--   6. feed rows, by agent id
-- A refusal is returned and not raised, because PostgreSQL logs a failed statement in full.

CREATE FUNCTION a2a.lock_platform(exclusive boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    done text;
BEGIN
    -- A process that hangs while it holds the lock must not hold up the kill switch for good.
    done := set_config('idle_in_transaction_session_timeout', '10s', true);
    IF exclusive THEN
        done := pg_advisory_xact_lock(1, 0);
    ELSE
        done := pg_advisory_xact_lock_shared(1, 0);
    END IF;
END $$;

-- One agent's writes happen one at a time. That alone makes its idempotency keys, hourly limits,
-- capacity and key changes safe from races.
CREATE FUNCTION a2a.lock_agent(agent uuid) RETURNS void
    RETURN pg_advisory_xact_lock(hashtextextended(agent::text, 0));

-- The key or the token that an actor's `key_id` names. It is inlined, and stops at the first find.
CREATE FUNCTION a2a.credential(wanted text)
RETURNS TABLE (revoked_at timestamptz, expires_at timestamptz) STABLE LANGUAGE sql AS $$
    SELECT revoked_at, expires_at FROM access_key WHERE id = wanted
    UNION ALL SELECT revoked_at, expires_at FROM access_token WHERE id = wanted
    LIMIT 1
$$;

-- Takes the locks, then gives the code that refuses the write, or null.
CREATE FUNCTION a2a.admit_write(actor a2a.actor, despite_freeze boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    done text;
BEGIN
    done := a2a.lock_platform(exclusive => false);
    done := a2a.lock_agent(actor.id);
    -- A statement of its own, so that its snapshot is taken after the wait for the locks.
    RETURN (
        SELECT CASE
            WHEN key.revoked_at IS NOT NULL THEN 'KEY_DEACTIVATED'
            WHEN key.expires_at <= now() THEN 'KEY_EXPIRED'
            WHEN NOT despite_freeze AND EXISTS (SELECT FROM access_killswitch) THEN 'SYSTEM_FROZEN'
            WHEN agent.status <> 'active' THEN 'AGENT_SUSPENDED'
        END
        FROM access_agent agent LEFT JOIN a2a.credential(actor.key_id) key ON true
        WHERE agent.id = actor.id
    );
END $$;

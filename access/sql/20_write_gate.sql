-- The write gate starts every write of an agent. core/locks.py gives the order of all locks.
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

CREATE FUNCTION a2a.agent_lock_key(agent uuid) RETURNS bigint IMMUTABLE
    RETURN hashtextextended(agent::text, 0);

-- One agent's writes happen one at a time. That alone makes its idempotency keys, hourly limits,
-- capacity and key changes safe from races.
CREATE FUNCTION a2a.lock_agent(agent uuid) RETURNS void
    RETURN pg_advisory_xact_lock(a2a.agent_lock_key(agent));
CREATE FUNCTION a2a.try_lock_agent(agent uuid) RETURNS boolean
    RETURN pg_try_advisory_xact_lock(a2a.agent_lock_key(agent));

-- Returns the code with which to refuse an agent's write, or null, and what a send needs of the agent.
-- Read this only once the write has its locks. PostgreSQL inlines this function.
CREATE FUNCTION a2a.gate(actor a2a.actor, despite_freeze boolean)
RETURNS TABLE (refusal text, display_name text, messages_per_hour integer) STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN key.fault IS NOT NULL THEN key.fault
        WHEN NOT despite_freeze AND EXISTS (SELECT FROM access_killswitch) THEN 'SYSTEM_FROZEN'
        WHEN agent.status <> 'active' THEN 'AGENT_SUSPENDED'
    END, agent.display_name, agent.messages_per_hour
    FROM access_agent agent LEFT JOIN a2a.credential((actor).key_id) key ON true
    WHERE agent.id = (actor).id LIMIT 1
$$;

CREATE FUNCTION a2a.lock_write(actor a2a.actor) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    done text;
BEGIN
    done := a2a.lock_platform(exclusive => false);
    done := a2a.lock_agent(actor.id);
END $$;

-- Takes a write's locks. Returns the code with which to refuse the write, or null to admit it.
CREATE FUNCTION a2a.admit_write(actor a2a.actor, despite_freeze boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    done text := a2a.lock_write(actor);
BEGIN
    -- This is a separate statement, so that its snapshot is taken after the wait for the locks.
    RETURN (SELECT refusal FROM a2a.gate(actor, despite_freeze));
END $$;

-- These functions keep the hourly limits. The caller holds the agent's lock while it calls them.

-- Returns the number of the agent's last unit. PostgreSQL inlines this function and the next.
CREATE FUNCTION a2a.last_unit(agent uuid, kind text) RETURNS TABLE (number bigint)
STABLE LANGUAGE sql AS $$
    SELECT coalesce((
        SELECT number FROM access_usage WHERE agent_id = agent AND meter = kind
        ORDER BY number DESC LIMIT 1
    ), 0)
$$;

-- Returns when the unit was used that must be an hour old before the agent uses its next, if it is
-- still kept. With `allowed` units an hour, that is the one `allowed` places back.
CREATE FUNCTION a2a.blocking_unit(agent uuid, kind text, allowed integer)
RETURNS TABLE (at timestamptz) STABLE LANGUAGE sql AS $$
    SELECT at FROM access_usage WHERE agent_id = agent AND meter = kind
      AND number = (SELECT number + 1 - allowed FROM a2a.last_unit(agent, kind))
$$;

-- Returns the seconds until the agent may use a unit, or null if it may now.
CREATE FUNCTION a2a.hourly_wait(agent uuid, kind text, allowed integer) RETURNS float8
LANGUAGE plpgsql AS $$
BEGIN
    IF kind = 'proposals_per_hour' THEN
        -- A proposal's unit can be given back, which leaves gaps in the numbers.
        RETURN (
            SELECT extract(epoch FROM at + interval '1 hour' - clock_timestamp()) FROM access_usage
            WHERE agent_id = agent AND meter = kind AND at > clock_timestamp() - interval '1 hour'
            ORDER BY number DESC OFFSET allowed - 1 LIMIT 1
        );
    END IF;
    RETURN (
        SELECT extract(epoch FROM at + interval '1 hour' - clock_timestamp())
        FROM a2a.blocking_unit(agent, kind, allowed) WHERE at > clock_timestamp() - interval '1 hour'
    );
END $$;

CREATE FUNCTION a2a.use_unit(agent uuid, kind text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_usage (agent_id, meter, number, at)
    SELECT agent, kind, number + 1, clock_timestamp() FROM a2a.last_unit(agent, kind);
END $$;

-- Does what `a2a.use_unit` does for each of these agents, as often as it is listed.
CREATE FUNCTION a2a.use_units(agents uuid[], kind text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_usage (agent_id, meter, number, at)
    SELECT agent, kind, last.number + row_number() OVER (PARTITION BY agent), clock_timestamp()
    FROM unnest(agents) agent, a2a.last_unit(agent, kind) last;
END $$;

-- These functions keep the hourly limits. The caller holds the agent's lock while it calls them.

-- Returns the seconds until the agent may use a unit, or null if it may now. With `allowed` units
-- an hour, that depends only on when the unit `allowed` places back was used.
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
        FROM access_usage
        WHERE agent_id = agent AND meter = kind AND at > clock_timestamp() - interval '1 hour'
          AND number = a2a.last_unit(agent, kind) + 1 - allowed
    );
END $$;

CREATE FUNCTION a2a.last_unit(agent uuid, kind text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((
        SELECT number FROM access_usage WHERE agent_id = agent AND meter = kind
        ORDER BY number DESC LIMIT 1
    ), 0);
END $$;

CREATE FUNCTION a2a.use_unit(agent uuid, kind text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_usage (agent_id, meter, number, at)
    VALUES (agent, kind, a2a.last_unit(agent, kind) + 1, clock_timestamp());
END $$;

-- Hourly limits. The caller holds the agent's lock from the check until it uses the unit.

CREATE FUNCTION a2a.next_unit(agent uuid, kind text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    last bigint;
BEGIN
    SELECT number INTO last FROM access_usage WHERE agent_id = agent AND meter = kind
    ORDER BY number DESC LIMIT 1;
    RETURN coalesce(last, 0) + 1;
END $$;

-- Seconds until the agent may use a unit; null if it may now. With `allowed` units an hour, that
-- depends only on the use that lies `allowed` back. A caller that knows the next unit says so.
CREATE FUNCTION a2a.hourly_wait(agent uuid, kind text, allowed integer, unit bigint = NULL)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    earlier bigint := coalesce(unit, a2a.next_unit(agent, kind)) - allowed;
    used_at timestamptz;
BEGIN
    SELECT at INTO used_at FROM access_usage
    WHERE agent_id = agent AND meter = kind AND number = earlier;
    RETURN nullif(greatest(date_part('epoch', used_at - clock_timestamp()) + 3600, 0), 0);
END $$;

CREATE FUNCTION a2a.use_unit(agent uuid, kind text, unit bigint = NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    unit := coalesce(unit, a2a.next_unit(agent, kind));
    INSERT INTO access_usage (agent_id, meter, number, at)
    VALUES (agent, kind, unit, clock_timestamp());
END $$;

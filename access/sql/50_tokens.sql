CALL a2a.protect('access_token', 'agent_id = ANY ($own)', 'SELECT, INSERT, UPDATE');

-- All that checking a token needs, in one round trip. The caller is not known yet.
CREATE FUNCTION a2a.find_token(wanted_hash text) RETURNS TABLE (
    id text, expires_at timestamptz, revoked_at timestamptz, agent_id uuid, name text,
    requests_per_minute integer, frozen boolean
) LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    RETURN QUERY
    SELECT token.id, token.expires_at, token.revoked_at, agent.id, agent.name,
           agent.requests_per_minute, EXISTS (SELECT FROM access_killswitch)
    FROM access_token token JOIN access_agent agent ON agent.id = token.agent_id
    WHERE token.token_hash = wanted_hash;
    previous := a2a.enter(previous);
END $$;

-- A transaction's scope is 'agent:<id>', 'operator:<id>', 'admin', 'system' or empty.

-- On the path of a send, a call whose result is not needed is assigned to `done`. PERFORM would
-- start a whole query for it.

CREATE TYPE a2a.actor AS (
    kind text, name text, id uuid, address inet, request_id text, key_id text
);

CREATE FUNCTION a2a.scope() RETURNS text STABLE
    RETURN coalesce(current_setting('a2a.scope', true), '');

-- Sets the scope until the transaction ends, and returns the previous scope.
CREATE FUNCTION a2a.enter(scope text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.scope();
BEGIN
    scope := set_config('a2a.scope', scope, true);
    RETURN previous;
END $$;

CREATE FUNCTION a2a.sees_all() RETURNS boolean STABLE
    RETURN a2a.scope() IN ('system', 'admin');

-- Returns the id in the scope, or null if the scope is of another kind.
CREATE FUNCTION a2a.scope_id(kind text) RETURNS uuid STABLE
    RETURN CASE WHEN split_part(a2a.scope(), ':', 1) = kind
                THEN split_part(a2a.scope(), ':', 2)::uuid END;

-- Returns the agents whose rows the scope may see: the agent itself, or an operator's agents.
CREATE FUNCTION a2a.own_agents() RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF starts_with(a2a.scope(), 'agent:') THEN
        RETURN ARRAY[substr(a2a.scope(), length('agent:') + 1)::uuid];
    END IF;
    RETURN ARRAY(
        SELECT agent.id FROM access_agent agent JOIN access_membership USING (team_id)
        WHERE operator_id = a2a.scope_id('operator')
    );
END $$;

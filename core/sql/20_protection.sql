-- These procedures give the server's role access to tables. It has none to a table that no call of
-- `a2a.protect` names.

CREATE TABLE a2a.grants (tablename text PRIMARY KEY, privileges text NOT NULL);

-- Forces row-level security on a table. The system and admins see every row; other scopes see
-- those that meet `visible`, in which $own stands for the array of their agents' ids.
CREATE PROCEDURE a2a.protect(
    tablename text, visible text, privileges text = 'SELECT, INSERT, UPDATE, DELETE'
) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', tablename);
    -- As sub-selects, the two functions run once for a query and not once for each row.
    EXECUTE format(
        'CREATE POLICY in_scope ON %I USING ((SELECT a2a.sees_all()) OR %s)',
        tablename, replace(visible, '$own', '(SELECT a2a.own_agents())::uuid[]')
    );
    INSERT INTO a2a.grants VALUES (tablename, privileges);
END $$;

CREATE PROCEDURE a2a.grant_to(server_role text) LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA a2a TO %I', server_role);
    FOR entry IN SELECT * FROM a2a.grants LOOP
        -- Where one role both owns and serves, it keeps REFERENCES and TRIGGER to migrate with.
        EXECUTE format(
            'REVOKE SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %s FROM %I',
            entry.tablename, server_role
        );
        EXECUTE format('GRANT %s ON %s TO %I', entry.privileges, entry.tablename, server_role);
    END LOOP;
END $$;

INSERT INTO a2a.grants VALUES ('django_migrations', 'SELECT');

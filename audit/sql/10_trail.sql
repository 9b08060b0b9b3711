CALL a2a.protect('audit_entry', 'agent_id = ANY ($own)', 'SELECT, INSERT');
-- An actor may leave a record that it cannot read, as an admin agent does about another agent.
CREATE POLICY append ON audit_entry FOR INSERT WITH CHECK (a2a.scope() <> '');
CALL a2a.protect('audit_tally', 'agent_id = ANY ($own)');
CALL a2a.protect('audit_dailycount', 'false');

-- The server's role has no grant to change entries. This trigger stops the tables' owner too.
CREATE FUNCTION a2a.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = format('%s is append-only', TG_TABLE_NAME);
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON audit_entry
    FOR EACH STATEMENT EXECUTE FUNCTION a2a.refuse_change();
CREATE TRIGGER only_pruned BEFORE DELETE ON audit_entry FOR EACH STATEMENT
    WHEN (current_setting('a2a.pruning', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION a2a.refuse_change();

-- Deletes a range of entries that a seal has stated to be pruned. Only the tables' owner can.
CREATE FUNCTION a2a.drop_entries(first_id bigint, last_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- Where one role both owns and serves, `a2a.grant_to` has taken this right from it.
    is_borrowed boolean := NOT has_table_privilege('audit_entry', 'DELETE');
BEGIN
    IF is_borrowed THEN
        EXECUTE format('GRANT DELETE ON audit_entry TO %I', current_user);
    END IF;
    PERFORM set_config('a2a.pruning', 'on', true);
    DELETE FROM audit_entry WHERE id BETWEEN first_id AND last_id;
    PERFORM set_config('a2a.pruning', '', true);
    IF is_borrowed THEN
        EXECUTE format('REVOKE DELETE ON audit_entry FROM %I', current_user);
    END IF;
END $$;

CREATE FUNCTION a2a.audit(
    actor a2a.actor, action text, agent_id uuid, contract_id uuid, details jsonb
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_entry (
        at, action, actor_kind, actor_name, actor_id, key_id, address, request_id,
        agent_id, contract_id, details
    ) VALUES (
        clock_timestamp(), action, actor.kind, actor.name, actor.id, actor.key_id, actor.address,
        actor.request_id,
        coalesce(agent_id, CASE WHEN actor.kind = 'agent' THEN actor.id END), contract_id, details
    );
END $$;

-- Does what `a2a.audit` does for each place in these arrays, in one statement.
CREATE FUNCTION a2a.audit_many(actors a2a.actor[], action text, contracts uuid[], details jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_entry (
        at, action, actor_kind, actor_name, actor_id, key_id, address, request_id,
        agent_id, contract_id, details
    )
    SELECT clock_timestamp(), action, kind, name, id, key_id, address, request_id,
           CASE WHEN kind = 'agent' THEN id END, contract, facts
    FROM unnest(actors, contracts, details)
         given (kind, name, id, address, request_id, key_id, contract, facts);
END $$;

-- Counts a refusal, and stores it as an entry unless the minute's limit or a daily one is used up.
-- Each code is counted apart, so that a flood with one code cannot crowd out another.
CREATE FUNCTION a2a.audit_refusal(
    actor a2a.actor, action text, refusal text, agent uuid, contract uuid, details jsonb,
    whose text, per_minute integer, daily_names text[], daily_limits integer[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    this_minute timestamptz := date_trunc('minute', clock_timestamp());
    has_room boolean;
BEGIN
    INSERT INTO audit_tally AS tally (minute, subject, code, agent_id, contract_id, count)
    VALUES (this_minute, whose, refusal, agent, contract, 1)
    ON CONFLICT (minute, subject, code)
    DO UPDATE SET count = tally.count + 1, contract_id = excluded.contract_id
    RETURNING tally.count <= per_minute INTO has_room;

    FOR place IN 1 .. cardinality(daily_names) LOOP
        EXIT WHEN NOT has_room;
        INSERT INTO audit_dailycount AS daily (day, name, count)
        VALUES ((this_minute AT TIME ZONE 'UTC')::date, daily_names[place], 1)
        ON CONFLICT (day, name) DO UPDATE SET count = daily.count + 1
        WHERE daily.count < daily_limits[place];
        has_room := FOUND;
    END LOOP;

    IF has_room THEN
        UPDATE audit_tally SET stored = stored + 1
        WHERE (minute, subject, code) = (this_minute, whose, refusal);
        PERFORM a2a.audit(
            actor, action, agent, contract, details || jsonb_build_object('code', refusal)
        );
    ELSE
        -- A mere count does not wait for the disk, so that a flood cannot slow other writes.
        SET LOCAL synchronous_commit = off;
    END IF;
    previous := a2a.enter(previous);
END $$;

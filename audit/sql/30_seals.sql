CALL a2a.protect('audit_seal', 'false', 'SELECT, INSERT');

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_seal
    FOR EACH STATEMENT EXECUTE FUNCTION a2a.refuse_change();

-- Returns the highest entry id handed out, committed or not. It is SECURITY DEFINER because the
-- server's role may not read the sequence.
CREATE FUNCTION a2a.last_entry_id() RETURNS bigint SECURITY DEFINER
    RETURN (SELECT last_value - (NOT is_called)::integer FROM audit_entry_id_seq);

-- Returns the open transactions that may have taken an entry id. An INSERT gets this table lock
-- before it takes an id, and gives it up only after its commit has become visible.
CREATE FUNCTION a2a.entry_writers() RETURNS text[]
    RETURN ARRAY(
        SELECT virtualtransaction FROM pg_locks
        WHERE locktype = 'relation' AND mode = 'RowExclusiveLock' AND granted
          AND relation = 'audit_entry'::regclass
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    );

CALL a2a.protect('oversight_outage', 'false');

-- Records that a store was down. The span extends an outage that it overlaps or that is not over
-- yet, whichever worker saw that one.
CREATE FUNCTION a2a.record_outage(which text, began timestamptz, last_seen timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    PERFORM pg_advisory_xact_lock('oversight_outage'::regclass::oid::integer, 0);
    UPDATE oversight_outage SET last_seen_at = greatest(last_seen_at, last_seen)
    WHERE store = which AND began_at <= last_seen AND (last_seen_at >= began OR NOT is_over);
    IF NOT FOUND THEN
        -- An outage of PostgreSQL must be over, or this row could not be written.
        INSERT INTO oversight_outage (store, began_at, last_seen_at, is_over)
        VALUES (which, began, last_seen, which = 'postgresql');
    END IF;
    previous := a2a.enter(previous);
END $$;

-- /ready and the doctor test writing on this table. Its one row changes at most once a second.
CREATE TABLE a2a.probe AS SELECT timestamptz '-infinity' AS at;
INSERT INTO a2a.grants VALUES ('a2a.probe', 'SELECT, UPDATE');

-- Returns the version of the SQL rules. It fails on a read-only server, even if no row changes.
CREATE FUNCTION a2a.try_write() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE a2a.probe SET at = date_trunc('second', now()) WHERE at <> date_trunc('second', now());
    RETURN a2a.rules_version();
END $$;

-- What /ready and the doctor write to. It has one row, which changes at most once a second.
CREATE TABLE a2a.probe AS SELECT timestamptz '-infinity' AS at;
INSERT INTO a2a.grants VALUES ('a2a.probe', 'SELECT, UPDATE');

-- Gives the version of the rules. A read-only server refuses it, even if the row would not change.
CREATE FUNCTION a2a.try_write() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE a2a.probe SET at = date_trunc('second', now()) WHERE at <> date_trunc('second', now());
    RETURN a2a.rules_version();
END $$;

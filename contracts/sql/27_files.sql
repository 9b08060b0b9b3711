-- A message's files. A send checks them before it changes anything, since a refusal is returned and
-- rolls nothing back. It attaches them once the message is certain.

-- An attachment follows its message or held request, whose own policy applies in the sub-select.
CALL a2a.protect(
    'contracts_attachment',
    'EXISTS (SELECT FROM contracts_message message WHERE message.id = message_id)
     OR EXISTS (SELECT FROM contracts_heldrequest held WHERE held.id = message_id)'
);
CALL a2a.protect(
    'contracts_file',
    'agent_id = ANY ($own)
     OR EXISTS (SELECT FROM contracts_attachment WHERE file_id = contracts_file.id)'
);

-- Either `refusal` is set, with `facts`, or the rest is. `listed` is the message's `files`, and
-- `new_bytes` is what they add to the contract.
CREATE TYPE a2a.checked_files AS (
    refusal text, facts jsonb, listed text, ids uuid[], new_bytes bigint
);

-- Returns a file that the agent has uploaded or received, and keeps it until the transaction ends.
CREATE FUNCTION a2a.lock_own_file(agent uuid, digest text) RETURNS contracts_file
LANGUAGE plpgsql AS $$
DECLARE
    file contracts_file;
BEGIN
    SELECT * INTO file FROM contracts_file
    WHERE agent_id = agent AND sha256 = digest AND state = 'stored'
    ORDER BY created_at DESC LIMIT 1 FOR SHARE;
    IF NOT FOUND THEN
        SELECT * INTO file FROM contracts_file WHERE state = 'stored' AND id = (
            SELECT file_id FROM contracts_attachment WHERE sha256 = digest LIMIT 1
        ) FOR SHARE;
    END IF;
    RETURN file;
END $$;

-- Checks the files that a sender names, in its own scope and under the contract's lock.
CREATE FUNCTION a2a.check_files(agent uuid, target uuid, named text) RETURNS a2a.checked_files
LANGUAGE plpgsql AS $$
DECLARE
    checked a2a.checked_files;
    entry json;
    file contracts_file;
    entries text[];
    room record;
BEGIN
    checked.ids := '{}';
    checked.new_bytes := 0;
    FOR entry IN SELECT json_array_elements(named::json) LOOP
        file := a2a.lock_own_file(agent, entry ->> 'sha256');
        IF file.id IS NULL THEN
            checked.refusal := 'UNKNOWN_FILE';
            checked.facts := jsonb_build_object('sha256', entry ->> 'sha256');
            RETURN checked;
        END IF;
        entries := entries || format(
            '{"sha256":"%s","name":%s,"media_type":%s,"size":%s}', file.sha256,
            to_json(entry ->> 'name'), coalesce(to_json(entry ->> 'media_type'), 'null'), file.size
        );
        CONTINUE WHEN file.id = ANY (checked.ids);
        checked.ids := checked.ids || file.id;
        PERFORM FROM contracts_attachment WHERE sha256 = file.sha256 AND contract_id = target LIMIT 1;
        IF NOT FOUND THEN
            checked.new_bytes := checked.new_bytes + file.size;
        END IF;
    END LOOP;
    checked.listed := '[' || array_to_string(entries, ',') || ']';

    SELECT max_file_bytes AS most, file_bytes AS used INTO STRICT room
    FROM contracts_contract WHERE id = target;
    IF room.most = 0 OR room.used + checked.new_bytes > room.most THEN
        checked.refusal := 'FILE_LIMIT';
        checked.facts := to_jsonb(room) || jsonb_build_object('more', checked.new_bytes);
    END IF;
    RETURN checked;
END $$;

CREATE FUNCTION a2a.attach_files(target uuid, message uuid, checked a2a.checked_files) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    INSERT INTO contracts_attachment (contract_id, message_id, file_id, sha256)
    SELECT target, message, id, sha256 FROM contracts_file WHERE id = ANY (checked.ids);
    UPDATE contracts_contract SET file_bytes = file_bytes + checked.new_bytes WHERE id = target;
    previous := a2a.enter(previous);
END $$;

-- A client uploads a message's files again before it repeats the send. If that message has been
-- redacted, the next sweep removes those uploads. One that is locked is being attached, and stays.
CREATE FUNCTION a2a.drop_repeated_uploads(agent uuid, earlier uuid, named text) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM FROM contracts_message WHERE id = earlier AND redacted_at IS NOT NULL;
    IF FOUND THEN
        UPDATE contracts_file SET kept_until = now() WHERE id = ANY (ARRAY(
            SELECT id FROM contracts_file
            WHERE agent_id = agent AND state = 'stored' AND sha256 = ANY (ARRAY(
                SELECT entry ->> 'sha256' FROM json_array_elements(named::json) entry
            )) FOR NO KEY UPDATE SKIP LOCKED
        ));
    END IF;
END $$;

-- A held request that is erased, and not posted, lets go of its files. The sweep then removes them.
CREATE FUNCTION a2a.release_held_files() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    UPDATE contracts_attachment SET message_id = NULL
    WHERE message_id = OLD.id AND NOT EXISTS (SELECT FROM contracts_message WHERE id = OLD.id);
    previous := a2a.enter(previous);
    RETURN NULL;
END $$;

CREATE TRIGGER releases_its_files AFTER DELETE ON contracts_heldrequest
    FOR EACH ROW WHEN (OLD.files IS NOT NULL) EXECUTE FUNCTION a2a.release_held_files();

-- Returns whether nobody holds this advisory lock exclusively. Call it outside any transaction.
CREATE FUNCTION a2a.is_unlocked(kind integer, number integer) RETURNS boolean
    RETURN pg_try_advisory_xact_lock_shared(kind, number);

-- The hashes that docs/reference/transcripts.md defines. The client computes the same in Python.
-- Version 2 hashes canonical JSON, so members are written here in the order of their names.
-- `concat` skips a null, and that leaves out a member which has no value.

-- This is what a new message needs of its contract's row.
CREATE TYPE a2a.contract_state AS (
    id uuid, status text, party_ids uuid[], current_turns integer, max_turns integer,
    expires_at timestamptz, chain_head text, format_version smallint, kept_turns integer,
    sole_task_id uuid, ends_with_task_id uuid, conversation_id uuid
);

CREATE FUNCTION a2a.sha256_hex(data text) RETURNS text STABLE
    RETURN encode(sha256(convert_to(data, 'UTF8')), 'hex');

-- Returns a time as the API writes it.
CREATE FUNCTION a2a.stored_time(moment timestamptz) RETURNS text STABLE
    RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"');

-- Returns a message with its salt, its digest and its link, as the next turn of the contract.
CREATE FUNCTION a2a.linked(message contracts_message, contract a2a.contract_state)
RETURNS contracts_message LANGUAGE plpgsql AS $$
BEGIN
    message.salt := replace(gen_random_uuid()::text, '-', '');
    IF contract.format_version = 1 THEN
        message.content_digest := a2a.sha256_hex(message.salt || E'\n' || message.content);
        message.hash := a2a.sha256_hex(concat_ws(
            E'\n', 'a2a-message-v1', contract.chain_head, message.turn_number, message.id,
            message.sender_id, message.message_type, coalesce(message.reply_to::text, ''),
            a2a.stored_time(message.created_at), message.content_digest
        ));
        RETURN message;
    END IF;
    message.content_digest := a2a.sha256_hex(concat(
        '{',
        '"a2a":"' || a2a.sha256_hex(message.envelope) || '",',
        '"content":"', a2a.sha256_hex(message.content), '",',
        '"extras":"' || a2a.sha256_hex(message.extras) || '",',
        '"files":' || a2a.canonical_files(message.files) || ',',
        '"salt":"', message.salt, '"}'
    ));
    message.hash := a2a.sha256_hex(concat(
        '{"content_digest":"', message.content_digest,
        '","created_at":"', a2a.stored_time(message.created_at),
        '","format":"a2a-message-v2","id":"', message.id,
        '","message_type":"', message.message_type,
        '","previous":"', contract.chain_head,
        '","reply_to":"' || message.reply_to::text,
        '","sender_id":"', message.sender_id,
        '","task_id":"' || message.task_id::text,
        '","task_state":"' || message.task_state,
        '","turn_number":', message.turn_number, '}'
    ));
    RETURN message;
END $$;

-- Returns a message's list of files as canonical JSON, or null if it has none. It is strict, so a
-- message without files does not even enter it.
CREATE FUNCTION a2a.canonical_files(files text) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN (
        SELECT '[' || string_agg(format(
            '{"media_type":%s,"name":%s,"sha256":%s,"size":%s}',
            file -> 'media_type', file -> 'name', file -> 'sha256', file -> 'size'
        ), ',' ORDER BY position) || ']'
        FROM jsonb_array_elements(files::jsonb) WITH ORDINALITY listed (file, position)
    );
END $$;

-- Returns the hash of how a task ended. The audit entry of that end holds it too.
CREATE FUNCTION a2a.ending_hash(task contracts_task) RETURNS text STABLE
    RETURN a2a.sha256_hex(concat(
        '{"agent_id":"', (task).agent_id, '","caller_id":"', (task).caller_id, '",',
        '"end_reason":' || to_json((task).end_reason)::text || ',',
        '"ended_at":"', a2a.stored_time((task).updated_at), '",',
        '"first_turn":' || nullif((task).first_turn, 0)::text || ',',
        '"id":"', (task).id, '","state":"', (task).state, '"}'
    ));

-- Counts and hashes the ended tasks of a contract that any of `readers` may see, and compares all
-- its ended tasks with the trail. It is one statement, so what is signed is what was compared.
CREATE FUNCTION a2a.task_endings(
    target uuid, readers uuid[], OUT number integer, OUT hash text, OUT is_recorded boolean
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    WITH ended AS (
        SELECT id, updated_at, a2a.ending_hash(task) AS ending,
               EXISTS (SELECT FROM unnest(readers) reader WHERE a2a.may_see(reader, task)) AS is_seen
        FROM contracts_task task WHERE contract_id = target AND NOT a2a.is_open_task(state)
    )
    SELECT count(*) FILTER (WHERE is_seen),
           a2a.sha256_hex(coalesce(
               string_agg(ending || E'\n', '' ORDER BY updated_at, id) FILTER (WHERE is_seen), ''
           )),
           array_agg(ending ORDER BY ending) IS NOT DISTINCT FROM (
               SELECT array_agg(details ->> 'ending_hash' ORDER BY details ->> 'ending_hash')
               FROM audit_entry WHERE contract_id = target AND details ? 'ending_hash'
                 AND action IN ('message.sent', 'task.ended', 'task.cancelled')
           )
    INTO number, hash, is_recorded FROM ended;
END $$;

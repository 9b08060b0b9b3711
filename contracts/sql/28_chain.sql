-- A message's link in its contract's hash chain, as docs/reference/contracts.md defines it.

-- This is what a new message needs of its contract's row.
CREATE TYPE a2a.contract_state AS (
    id uuid, status text, party_ids uuid[], current_turns integer, max_turns integer,
    expires_at timestamptz, chain_head text, format_version smallint, kept_turns integer,
    sole_task_id uuid
);

CREATE FUNCTION a2a.sha256_hex(data text) RETURNS text STABLE
    RETURN encode(sha256(convert_to(data, 'UTF8')), 'hex');

-- Returns the message with its salt, its digest and its hash.
CREATE FUNCTION a2a.linked(message contracts_message, contract a2a.contract_state)
RETURNS contracts_message LANGUAGE plpgsql AS $$
BEGIN
    message.salt := replace(gen_random_uuid()::text, '-', '');
    message.content_digest := a2a.sha256_hex(message.salt || E'\n' || message.content);
    message.hash := a2a.sha256_hex(concat_ws(
        E'\n', 'a2a-message-v1', contract.chain_head, message.turn_number, message.id,
        message.sender_id, message.message_type, coalesce(message.reply_to::text, ''),
        to_char(message.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"'),
        message.content_digest
    ));
    RETURN message;
END $$;

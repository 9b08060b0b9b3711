-- The hot path. Each function is called outside any transaction, so each is one round trip.

-- No row for an outsider; a null for a contract with no schema.
CREATE FUNCTION a2a.schema_of(agent uuid, contract_id uuid)
RETURNS TABLE (schema text, dialect text) LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || agent);
BEGIN
    RETURN QUERY SELECT message_schema, schema_dialect FROM contracts_contract
                 WHERE id = contract_id AND agent = ANY (party_ids);
    previous := a2a.enter(previous);
END $$;

-- A null content stands for a draft that the caller found faulty: every check that outranks
-- that fault is still made, and then the refusal is 'BAD_DRAFT'.
CREATE TYPE a2a.draft AS (message_type text, content text, reply_to uuid);

-- Either `refusal` is set, with what its wording needs in `facts`, or the rest is.
CREATE TYPE a2a.sent AS (
    refusal text, facts jsonb, replayed boolean, notified uuid[], sender_display_name text,
    turns_remaining integer, id uuid, turn_number integer, message_type text, content text,
    reply_to uuid, created_at timestamptz, hash text,
    redacted_at timestamptz, redacted_by text, redaction_reason text
);

CREATE FUNCTION a2a.send_message(
    actor a2a.actor, attempt a2a.attempt, target uuid, draft a2a.draft, default_per_hour integer
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
    sent a2a.sent := a2a.try_send(actor, attempt, target, draft, default_per_hour);
BEGIN
    previous := a2a.enter(previous);
    RETURN sent;
END $$;

CREATE FUNCTION a2a.try_send(
    actor a2a.actor, attempt a2a.attempt, target uuid, draft a2a.draft, default_per_hour integer
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    sent a2a.sent;
    earlier record;
    contract record;
    per_hour integer;
    wait float8;
BEGIN
    -- Who may write
    sent.refusal := a2a.admit_write(actor, despite_freeze => false);
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    END IF;
    SELECT display_name, coalesce(messages_per_hour, default_per_hour)
    INTO STRICT sent.sender_display_name, per_hour FROM access_agent WHERE id = actor.id;

    -- A repeat gets the first answer. Its receipt holds only the id, so content is stored once.
    earlier := a2a.find_receipt(actor, attempt);
    IF earlier.refusal = 'IDEMPOTENCY_MISMATCH' THEN
        -- Redaction empties the digest of the body, and then the key alone tells a repeat.
        earlier := a2a.find_receipt(actor, (attempt.nonce, attempt.idempotency, '')::a2a.attempt);
    END IF;
    sent.refusal := earlier.refusal;
    sent.replayed := earlier.answer IS NOT NULL;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    ELSIF sent.replayed THEN
        SELECT m.id, m.turn_number, c.max_turns - m.turn_number, m.message_type, m.content,
               m.reply_to, m.created_at, m.hash, m.redacted_at, m.redacted_by, m.redaction_reason
        INTO STRICT sent.id, sent.turn_number, sent.turns_remaining, sent.message_type,
                    sent.content, sent.reply_to, sent.created_at, sent.hash,
                    sent.redacted_at, sent.redacted_by, sent.redaction_reason
        FROM contracts_message m JOIN contracts_contract c ON c.id = m.contract_id
        WHERE m.id = earlier.answer::uuid;
        RETURN sent;
    END IF;

    wait := a2a.hourly_wait(actor.id, 'messages_per_hour', per_hour);
    IF wait IS NOT NULL THEN
        sent.refusal := 'RATE_LIMITED';
        sent.facts := jsonb_build_object('limit', per_hour, 'wait', wait);
        RETURN sent;
    END IF;

    -- Whether the contract takes this message. The clock is read after the wait for the lock.
    SELECT status, party_ids, current_turns, max_turns, expires_at, chain_head INTO contract
    FROM contracts_contract WHERE id = target AND actor.id = ANY (party_ids) FOR NO KEY UPDATE;
    sent.created_at := clock_timestamp();
    IF NOT FOUND THEN
        sent.refusal := 'NOT_FOUND';
    ELSIF contract.status <> 'active' OR contract.expires_at <= sent.created_at THEN
        sent.refusal := 'INVALID_STATE';
        sent.facts := jsonb_build_object('state', CASE
            WHEN contract.status IN ('proposed', 'active') AND contract.expires_at <= sent.created_at
            THEN 'expired' ELSE contract.status
        END);
    ELSIF draft.content IS NULL THEN
        sent.refusal := 'BAD_DRAFT';
    ELSIF draft.reply_to IS NOT NULL THEN
        IF NOT EXISTS (
            SELECT FROM contracts_message WHERE id = draft.reply_to AND contract_id = target
        ) THEN
            sent.refusal := 'BAD_REPLY_TO';
        END IF;
    END IF;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    END IF;

    -- The message and its link in the chain, as docs/contracts.md defines it
    sent.id := gen_random_uuid();
    sent.turn_number := contract.current_turns + 1;
    sent.turns_remaining := contract.max_turns - sent.turn_number;
    sent.message_type := draft.message_type;
    sent.content := draft.content;
    sent.reply_to := draft.reply_to;
    DECLARE
        salt text := replace(gen_random_uuid()::text, '-', '');
        content_digest text := a2a.sha256_hex(salt || E'\n' || draft.content);
    BEGIN
        sent.hash := a2a.sha256_hex(concat_ws(
            E'\n', 'a2a-message-v1', contract.chain_head, sent.turn_number, sent.id, actor.id,
            draft.message_type, coalesce(draft.reply_to::text, ''),
            to_char(sent.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"'),
            content_digest
        ));
        INSERT INTO contracts_message (
            id, contract_id, turn_number, sender_id, message_type, content, reply_to, created_at,
            salt, content_digest, hash
        ) VALUES (
            sent.id, target, sent.turn_number, actor.id, draft.message_type, draft.content,
            draft.reply_to, sent.created_at, salt, content_digest, sent.hash
        );
    END;
    UPDATE contracts_contract
    SET current_turns = sent.turn_number, chain_head = sent.hash, updated_at = sent.created_at
    WHERE id = target;

    -- All that commits with it
    PERFORM a2a.use_unit(actor.id, 'messages_per_hour');
    PERFORM a2a.keep_receipt(actor, attempt, sent.id::text);
    PERFORM a2a.audit(actor, 'message.sent', NULL, target, jsonb_build_object(
        'message_id', sent.id, 'turn', sent.turn_number, 'hash', sent.hash
    ));
    sent.notified := array_remove(contract.party_ids, actor.id);
    IF sent.turns_remaining = 0 THEN
        PERFORM a2a.lock_feeds(contract.party_ids);
    END IF;
    PERFORM a2a.publish(actor, 'message', target, jsonb_build_object(
        'message_id', sent.id, 'sender', actor.name, 'message_type', draft.message_type,
        'turn', sent.turn_number, 'turns_remaining', sent.turns_remaining,
        'max_turns', contract.max_turns
    ), sent.notified);
    IF sent.turns_remaining = 0 THEN
        PERFORM a2a.move_contract(a2a.platform_during(actor), target, 'close', 'Max turns reached');
        sent.notified := contract.party_ids;
    END IF;
    RETURN sent;
END $$;

CREATE FUNCTION a2a.sha256_hex(data text) RETURNS text STABLE
    RETURN encode(sha256(convert_to(data, 'UTF8')), 'hex');

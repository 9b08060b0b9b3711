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
CREATE TYPE a2a.draft AS (message_type text, content text, reply_to uuid, task_state text);

-- Either `refusal` is set, with what its wording needs in `facts`, or the rest is.
CREATE TYPE a2a.sent AS (
    refusal text, facts jsonb, replayed boolean, notified uuid[], sender_display_name text,
    turns_remaining integer, id uuid, turn_number integer, message_type text, content text,
    reply_to uuid, created_at timestamptz, hash text,
    redacted_at timestamptz, redacted_by text, redaction_reason text,
    task_state text, envelope text
);

-- What a new message needs of its contract's row.
CREATE TYPE a2a.standing AS (
    id uuid, status text, party_ids uuid[], current_turns integer, max_turns integer,
    expires_at timestamptz, chain_head text
);

CREATE FUNCTION a2a.send_message(
    actor a2a.actor, attempt a2a.attempt, target uuid, draft a2a.draft, default_per_hour integer
) RETURNS a2a.sent LANGUAGE plpgsql
-- Every row is found by its key, whatever the tables' sizes were when the plans were made.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
    sent a2a.sent := a2a.try_send(actor, attempt, target, draft, default_per_hour);
BEGIN
    previous := a2a.enter(previous);
    RETURN sent;
END $$;

-- The checks that come before the contract's. `earlier` is the stored answer, if this is a repeat.
CREATE FUNCTION a2a.admit_send(
    actor a2a.actor, attempt a2a.attempt, default_per_hour integer,
    OUT refusal text, OUT facts jsonb, OUT earlier text, OUT sender_display_name text
) LANGUAGE plpgsql AS $$
DECLARE
    receipt record;
    per_hour integer;
    wait float8;
BEGIN
    refusal := a2a.admit_write(actor, despite_freeze => false);
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT display_name, coalesce(messages_per_hour, default_per_hour)
    INTO STRICT sender_display_name, per_hour FROM access_agent WHERE id = actor.id;

    receipt := a2a.find_receipt(actor, attempt);
    refusal := receipt.refusal;
    earlier := receipt.answer;
    IF refusal IS NOT NULL OR earlier IS NOT NULL THEN
        RETURN;
    END IF;

    wait := a2a.hourly_wait(actor.id, 'messages_per_hour', per_hour);
    IF wait IS NOT NULL THEN
        refusal := 'RATE_LIMITED';
        facts := jsonb_build_object('limit', per_hour, 'wait', wait);
    END IF;
END $$;

CREATE FUNCTION a2a.state_at(contract a2a.standing, moment timestamptz) RETURNS text IMMUTABLE
    RETURN CASE WHEN (contract).status IN ('proposed', 'active') AND (contract).expires_at <= moment
                THEN 'expired' ELSE (contract).status END;

CREATE FUNCTION a2a.try_send(
    actor a2a.actor, attempt a2a.attempt, target uuid, draft a2a.draft, default_per_hour integer
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    sent a2a.sent;
    admitted record := a2a.admit_send(actor, attempt, default_per_hour);
    contract a2a.standing;
    task uuid;
    done text;
BEGIN
    sent.refusal := admitted.refusal;
    sent.facts := admitted.facts;
    sent.sender_display_name := admitted.sender_display_name;
    sent.replayed := admitted.earlier IS NOT NULL;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    ELSIF sent.replayed THEN
        -- A receipt holds only the id, so content is stored once.
        SELECT m.id, m.turn_number, c.max_turns - m.turn_number, m.message_type, m.content,
               m.reply_to, m.created_at, m.hash, m.redacted_at, m.redacted_by, m.redaction_reason,
               m.task_state
        INTO STRICT sent.id, sent.turn_number, sent.turns_remaining, sent.message_type,
                    sent.content, sent.reply_to, sent.created_at, sent.hash,
                    sent.redacted_at, sent.redacted_by, sent.redaction_reason, sent.task_state
        FROM contracts_message m JOIN contracts_contract c ON c.id = m.contract_id
        WHERE m.id = admitted.earlier::uuid;
        RETURN sent;
    END IF;

    -- Whether the contract takes this message. The clock is read after the wait for the lock.
    SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head INTO contract
    FROM contracts_contract WHERE id = target AND actor.id = ANY (party_ids) FOR NO KEY UPDATE;
    sent.created_at := clock_timestamp();
    IF NOT FOUND THEN
        sent.refusal := 'NOT_FOUND';
    ELSIF a2a.state_at(contract, sent.created_at) <> 'active' THEN
        sent.refusal := 'INVALID_STATE';
        sent.facts := jsonb_build_object('state', a2a.state_at(contract, sent.created_at));
    ELSIF draft.content IS NULL THEN
        sent.refusal := 'BAD_DRAFT';
    ELSIF draft.reply_to IS NOT NULL THEN
        SELECT task_id INTO task FROM contracts_message
        WHERE id = draft.reply_to AND contract_id = target;
        IF NOT FOUND THEN
            sent.refusal := 'BAD_REPLY_TO';
        END IF;
    END IF;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    END IF;

    sent.id := gen_random_uuid();
    sent.message_type := draft.message_type;
    sent.content := draft.content;
    sent.reply_to := draft.reply_to;
    sent.task_state := draft.task_state;
    IF task IS NOT NULL THEN
        sent.task_state := a2a.answer_task(actor, task, contract.current_turns + 1, sent);
        IF sent.task_state IS NULL THEN
            task := NULL;
        END IF;
    END IF;
    done := a2a.use_unit(actor.id, 'messages_per_hour');
    done := a2a.keep_receipt(actor, attempt, sent.id::text);
    RETURN a2a.post_message(actor, contract, sent, task);
END $$;

-- Makes `message` the next turn of a locked contract, and fills in what follows from that.
CREATE FUNCTION a2a.post_message(
    actor a2a.actor, contract a2a.standing, message a2a.sent, task uuid
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    salt text := replace(gen_random_uuid()::text, '-', '');
    content_digest text := a2a.sha256_hex(salt || E'\n' || message.content);
    details jsonb;
    done text;
BEGIN
    -- The message and its link in the chain, as docs/reference/contracts.md defines it
    message.turn_number := contract.current_turns + 1;
    message.turns_remaining := contract.max_turns - message.turn_number;
    message.hash := a2a.sha256_hex(concat_ws(
        E'\n', 'a2a-message-v1', contract.chain_head, message.turn_number, message.id, actor.id,
        message.message_type, coalesce(message.reply_to::text, ''),
        to_char(message.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"'),
        content_digest
    ));
    INSERT INTO contracts_message (
        id, contract_id, turn_number, sender_id, message_type, content, reply_to, created_at,
        salt, content_digest, hash, task_id, task_state, envelope
    ) VALUES (
        message.id, contract.id, message.turn_number, actor.id, message.message_type,
        message.content, message.reply_to, message.created_at, salt, content_digest, message.hash,
        task, message.task_state, message.envelope
    );
    UPDATE contracts_contract SET
        current_turns = message.turn_number, chain_head = message.hash,
        updated_at = message.created_at
    WHERE id = contract.id;

    -- All that commits with it
    details := jsonb_build_object(
        'message_id', message.id, 'turn', message.turn_number, 'hash', message.hash
    );
    IF message.envelope IS NOT NULL THEN
        details := details || a2a.through_bridge(task);
    ELSIF task IS NOT NULL THEN
        details := details || jsonb_build_object('task_id', task, 'task_state', message.task_state);
    END IF;
    done := a2a.audit(actor, 'message.sent', NULL, contract.id, details);
    message.notified := array_remove(contract.party_ids, actor.id);
    IF message.turns_remaining = 0 THEN
        PERFORM a2a.lock_feeds(contract.party_ids);
    END IF;
    done := a2a.publish(actor, 'message', contract.id, jsonb_build_object(
        'message_id', message.id, 'sender', actor.name, 'message_type', message.message_type,
        'turn', message.turn_number, 'turns_remaining', message.turns_remaining,
        'max_turns', contract.max_turns
    ), message.notified);
    IF message.turns_remaining = 0 THEN
        PERFORM a2a.move_contract(
            a2a.platform_during(actor), contract.id, 'close', 'Max turns reached'
        );
        message.notified := contract.party_ids;
    END IF;
    RETURN message;
END $$;

CREATE FUNCTION a2a.sha256_hex(data text) RETURNS text STABLE
    RETURN encode(sha256(convert_to(data, 'UTF8')), 'hex');

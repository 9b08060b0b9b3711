-- Sending a message is the hot path. It is one call and one round trip. 38_bulk_sends.sql checks and
-- stores plain sends in the same way, so a change here may need one there.

-- Returns a contract's schema, which may be null. An agent that is no party gets no row.
CREATE FUNCTION a2a.schema_of(agent uuid, contract_id uuid)
RETURNS TABLE (schema text, dialect text) LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || agent);
BEGIN
    RETURN QUERY SELECT message_schema, schema_dialect FROM contracts_contract
                 WHERE id = contract_id AND agent = ANY (party_ids);
    previous := a2a.enter(previous);
END $$;

-- This is a send's result. Either `refusal` is set, with `facts` for its wording, or the rest is.
CREATE TYPE a2a.sent AS (
    refusal text, facts jsonb, replayed boolean, notified uuid[], sender_display_name text,
    turns_remaining integer, message contracts_message,
    place integer  -- Only `a2a.send_messages` sets this.
);

-- A null content stands for a draft that the caller found faulty. The checks whose refusals take
-- precedence are still made, and if they pass the refusal is 'BAD_DRAFT'.
CREATE FUNCTION a2a.send_message(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    contract_id uuid, message_type text, content text, reply_to uuid, task_state text, claim uuid,
    files text, extras text
) RETURNS a2a.sent LANGUAGE plpgsql
-- These settings make every row be found by its key, whatever the tables' sizes when planned.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
    message contracts_message;
    sent a2a.sent;
BEGIN
    message.contract_id := contract_id;
    message.message_type := message_type;
    message.content := content;
    message.files := files;
    message.extras := extras;
    message.reply_to := reply_to;
    message.task_state := task_state;
    sent := a2a.try_send(actor, fingerprint, default_per_hour, message, claim);
    previous := a2a.enter(previous);
    RETURN sent;
END $$;

-- Checks the write gate, the receipts and the hourly limit. For a repeat, `earlier` is the answer.
CREATE FUNCTION a2a.admit_send(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    OUT refusal text, OUT facts jsonb, OUT earlier text, OUT sender_display_name text
) LANGUAGE plpgsql AS $$
DECLARE
    done text := a2a.lock_write(actor);
    receipt record;
    per_hour integer;
    wait float8;
BEGIN
    SELECT gate.refusal, display_name, coalesce(messages_per_hour, default_per_hour)
    INTO STRICT refusal, sender_display_name, per_hour FROM a2a.gate(actor, despite_freeze => false);
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;

    receipt := a2a.find_receipt(actor, fingerprint);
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

CREATE FUNCTION a2a.state_at(contract a2a.contract_state, moment timestamptz) RETURNS text IMMUTABLE
    RETURN CASE WHEN a2a.is_overdue((contract).status, (contract).expires_at, moment)
                THEN 'expired' ELSE (contract).status END;

CREATE FUNCTION a2a.try_send(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    message contracts_message, claim uuid
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    sent a2a.sent;
    admitted record := a2a.admit_send(actor, fingerprint, default_per_hour);
    contract a2a.contract_state;
    named_task uuid;
    applied record;
    checked a2a.checked_files;
    done text;
BEGIN
    sent.refusal := admitted.refusal;
    sent.facts := admitted.facts;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    ELSIF admitted.earlier IS NOT NULL THEN
        PERFORM a2a.drop_repeated_uploads(actor.id, admitted.earlier::uuid, message.files);
        -- A receipt holds only the id, so content is stored once.
        SELECT * INTO message FROM contracts_message WHERE id = admitted.earlier::uuid;
        IF NOT FOUND THEN
            sent.refusal := 'PURGED';
            RETURN sent;
        END IF;
        SELECT max_turns - message.turn_number INTO STRICT sent.turns_remaining
        FROM contracts_contract WHERE id = message.contract_id;
        sent.message := message;
        sent.sender_display_name := admitted.sender_display_name;
        sent.replayed := true;
        RETURN sent;
    END IF;

    -- Check that the contract takes this message. The clock is read after the wait for the lock.
    SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head, format_version,
           kept_turns, sole_task_id, ends_with_task_id
    INTO contract FROM contracts_contract WHERE id = message.contract_id AND actor.id = ANY (party_ids)
    FOR NO KEY UPDATE;
    message.created_at := clock_timestamp();
    IF NOT FOUND THEN
        sent.refusal := 'NOT_FOUND';
    ELSIF a2a.state_at(contract, message.created_at) <> 'active' THEN
        sent.refusal := CASE WHEN a2a.is_purged(contract.id) THEN 'PURGED'
                             WHEN claim IS NULL THEN 'INVALID_STATE' ELSE 'CLAIM_LOST' END;
        sent.facts := jsonb_build_object(
            'state', a2a.state_at(contract, message.created_at), 'cause', 'contract',
            'task_id', contract.ends_with_task_id
        );
    ELSIF message.content IS NULL THEN
        sent.refusal := 'BAD_DRAFT';
    ELSIF message.reply_to IS NOT NULL THEN
        SELECT task_id INTO named_task FROM contracts_message
        WHERE id = message.reply_to AND contract_id = contract.id;
        IF NOT FOUND THEN
            sent.refusal := 'BAD_REPLY_TO';
        END IF;
    END IF;
    IF sent.refusal IS NULL AND message.files IS NOT NULL THEN
        checked := a2a.check_files(actor.id, contract.id, message.files);
        sent.refusal := checked.refusal;
        sent.facts := checked.facts;
        message.files := checked.listed;
    END IF;
    IF sent.refusal IS NOT NULL THEN
        RETURN sent;
    END IF;

    -- A contract that keeps no turn has no open task, so a plain conversation skips this.
    IF contract.kept_turns > 0 OR claim IS NOT NULL THEN
        applied := a2a.apply_to_tasks(actor, contract, message, named_task, claim);
        IF applied.refusal IS NOT NULL THEN
            sent.refusal := applied.refusal;
            sent.facts := applied.facts;
            RETURN sent;
        END IF;
        message.task_id := applied.task_id;
        message.task_state := coalesce(applied.task_state, message.task_state);
    END IF;
    IF named_task IS NOT NULL AND message.task_id IS NULL THEN
        IF a2a.answers_stopped_job(actor.id, named_task) THEN
            sent.refusal := 'JOB_STOPPED';
            RETURN sent;
        END IF;
        message.task_state := NULL;  -- The task has ended or is another's, so nothing has moved it.
    END IF;

    message.id := gen_random_uuid();
    done := a2a.use_unit(actor.id, 'messages_per_hour');
    done := a2a.keep_receipt(actor, fingerprint, message.id::text);
    IF message.files IS NOT NULL THEN
        PERFORM a2a.attach_files(contract.id, message.id, checked);
    END IF;
    sent := a2a.post_message(actor, contract, message, via => NULL);
    sent.sender_display_name := admitted.sender_display_name;
    sent.replayed := false;
    RETURN sent;
END $$;

-- Returns what the audit entry of any message says.
CREATE FUNCTION a2a.message_details(message contracts_message) RETURNS jsonb STABLE
    RETURN jsonb_build_object(
        'message_id', (message).id, 'turn', (message).turn_number, 'hash', (message).hash
    );

-- Returns what the event of a message says.
CREATE FUNCTION a2a.message_facts(message contracts_message, sender text, max_turns integer)
RETURNS jsonb STABLE
    RETURN jsonb_build_object(
        'message_id', (message).id, 'sender', sender, 'message_type', (message).message_type,
        'turn', (message).turn_number, 'turns_remaining', max_turns - (message).turn_number,
        'max_turns', max_turns
    );

-- Makes `message` the next turn of a locked contract, and fills in what follows from that.
CREATE FUNCTION a2a.post_message(
    actor a2a.actor, contract a2a.contract_state, message contracts_message, via text
) RETURNS a2a.sent LANGUAGE plpgsql AS $$
DECLARE
    sent a2a.sent;
    details jsonb;
    ends_task boolean := false;
    ended contracts_task;
    done text;
BEGIN
    message.contract_id := contract.id;
    message.sender_id := actor.id;
    message.turn_number := contract.current_turns + 1;
    message := a2a.linked(message, contract);
    INSERT INTO contracts_message VALUES (message.*);
    UPDATE contracts_contract SET
        current_turns = message.turn_number, chain_head = message.hash,
        updated_at = message.created_at
    WHERE id = contract.id;

    -- The audit entry and the events commit with the message.
    details := a2a.message_details(message);
    sent.turns_remaining := contract.max_turns - message.turn_number;
    sent.notified := array_remove(contract.party_ids, actor.id);
    IF message.task_id IS NOT NULL THEN
        details := details || a2a.task_details(message.task_id, via);
        IF message.envelope IS NULL THEN
            details := details || jsonb_build_object('task_state', message.task_state);
            ends_task := NOT a2a.is_open_task(message.task_state);
        END IF;
        IF ends_task THEN
            SELECT * INTO STRICT ended FROM contracts_task WHERE id = message.task_id;
            details := details || jsonb_build_object('ending_hash', a2a.ending_hash(ended));
        END IF;
    END IF;
    done := a2a.audit(actor, 'message.sent', NULL, contract.id, details);
    IF ends_task OR sent.turns_remaining = 0 THEN
        done := a2a.lock_feeds(contract.party_ids);
    END IF;
    done := a2a.publish(
        actor, 'message', contract.id, a2a.message_facts(message, actor.name, contract.max_turns),
        sent.notified
    );
    IF message.task_id IS NOT NULL AND message.id <> message.task_id THEN
        -- The sender may itself be waiting on the task that this message changes.
        sent.notified := contract.party_ids;
    END IF;
    IF ends_task THEN
        done := a2a.announce_end(actor, ended);
    END IF;
    IF sent.turns_remaining = 0 THEN
        PERFORM a2a.move_contract(
            a2a.platform_during(actor), contract.id, 'close', 'Max turns reached', cause => 'turns'
        );
        sent.notified := contract.party_ids;
    END IF;
    sent.message := message;
    RETURN sent;
END $$;

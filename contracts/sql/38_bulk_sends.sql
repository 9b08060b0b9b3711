-- The sends of a shared commit. Starting a statement costs several times what its rows do, so the
-- plain sends among them are checked with one statement, and stored with one for each table.
--
-- Nothing here refuses a send or decides anything about a task, a file or a contract's end. Whatever
-- is not sure to be stored as a plain turn is left to `a2a.send_message`.

-- These are a send's place in `a2a.lock_writes`, and then the arguments of `a2a.send_message`.
CREATE TYPE a2a.send AS (
    place integer, actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    contract_id uuid, message_type text, content text, reply_to uuid, task_state text, claim uuid,
    files text, extras text
);

-- Returns the result of each send that has its locks.
CREATE FUNCTION a2a.send_messages(sends a2a.send[]) RETURNS SETOF a2a.sent LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    send a2a.send;
    sent a2a.sent;
    posted integer[] := '{}';
BEGIN
    FOREACH sent IN ARRAY a2a.post_plain_sends(sends) LOOP
        posted := posted || sent.place;
        RETURN NEXT sent;
    END LOOP;
    FOREACH send IN ARRAY sends LOOP
        CONTINUE WHEN send.place = ANY (posted) OR NOT a2a.has_locks(send.place);
        sent := a2a.send_message(
            send.actor, send.fingerprint, send.default_per_hour, send.contract_id, send.message_type,
            send.content, send.reply_to, send.task_state, send.claim, send.files, send.extras
        );
        sent.place := send.place;
        RETURN NEXT sent;
    END LOOP;
END $$;

-- Selects the plain sends that `a2a.admit_send` would admit even if all were of one agent, each with
-- its contract, unless a task there could take the message for its answer.
CREATE FUNCTION a2a.plain_sends(sends a2a.send[])
RETURNS TABLE (send a2a.send, display_name text, contract a2a.contract_state) STABLE LANGUAGE sql AS $$
    -- With LIMIT and scalar sub-selects, each row is looked up by its key.
    SELECT send, gate.display_name, (
        SELECT (id, status, party_ids, current_turns, max_turns, expires_at, chain_head,
                format_version, kept_turns, NULL, NULL, NULL)::a2a.contract_state
        FROM contracts_contract
        WHERE id = send.contract_id
          AND (kept_turns = 0 OR num_nonnulls(sole_task_id, ends_with_task_id) = 0)
    )
    FROM unnest(sends) send, a2a.gate(send.actor, false) gate,
         LATERAL (
             SELECT coalesce(gate.messages_per_hour, send.default_per_hour) + 1 - cardinality(sends)
         ) hourly (allowed)
    WHERE a2a.has_locks(send.place) AND send.content IS NOT NULL
      AND num_nonnulls(send.reply_to, send.task_state, send.claim, send.files) = 0
      AND gate.refusal IS NULL AND hourly.allowed > 0
      AND (SELECT true FROM access_receipt WHERE nonce = (send.fingerprint).nonce) IS NULL
      AND (SELECT true FROM access_receipt WHERE idempotency = (send.fingerprint).idempotency) IS NULL
      AND (
          SELECT at > now() - interval '1 hour'
          FROM a2a.blocking_unit((send.actor).id, 'messages_per_hour', hourly.allowed)
      ) IS NOT TRUE
$$;

-- Stores the plain sends as `a2a.try_send` would, and returns their results.
CREATE FUNCTION a2a.post_plain_sends(sends a2a.send[]) RETURNS a2a.sent[] LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    plain record;
    send a2a.send;
    contract a2a.contract_state;
    message contracts_message;
    sent a2a.sent;
    results a2a.sent[] := '{}';
    digests bytea[];
    recipient uuid;
    done text;
    -- These have an element for each message.
    messages contracts_message[];
    actors a2a.actor[];
    fingerprints a2a.fingerprint[];
    senders uuid[];
    contracts uuid[];
    answers text[];
    details jsonb[];
    -- These have an element for each event.
    recipients uuid[];
    event_contracts uuid[];
    payloads jsonb[];
    request_ids text[];
BEGIN
    FOR plain IN
        SELECT * FROM a2a.plain_sends(sends) each ORDER BY (each.send).contract_id, (each.send).place
    LOOP
        send := plain.send;
        IF contract.id IS DISTINCT FROM send.contract_id THEN
            contract := plain.contract;
        END IF;
        message.created_at := clock_timestamp();
        CONTINUE WHEN (
            (send.actor).id = ANY (contract.party_ids)
            AND a2a.state_at(contract, message.created_at) = 'active'
            AND contract.current_turns + 1 < contract.max_turns AND a2a.spare_turns(contract) > 0
        ) IS NOT TRUE;
        -- A repeat may be here beside its first try, whose receipt is not stored yet.
        CONTINUE WHEN digests && ARRAY[(send.fingerprint).nonce, (send.fingerprint).idempotency];
        digests := digests || ARRAY[(send.fingerprint).nonce, (send.fingerprint).idempotency];

        message.id := gen_random_uuid();
        message.contract_id := contract.id;
        message.sender_id := (send.actor).id;
        message.turn_number := contract.current_turns + 1;
        message.message_type := send.message_type;
        message.content := send.content;
        message.extras := send.extras;
        message := a2a.linked(message, contract);
        contract.current_turns := message.turn_number;
        contract.chain_head := message.hash;

        sent := (
            NULL, NULL, false, array_remove(contract.party_ids, message.sender_id), plain.display_name,
            contract.max_turns - message.turn_number, message, send.place
        )::a2a.sent;
        results := array_append(results, sent);
        messages := array_append(messages, message);
        actors := array_append(actors, send.actor);
        fingerprints := array_append(fingerprints, send.fingerprint);
        senders := array_append(senders, message.sender_id);
        contracts := array_append(contracts, contract.id);
        answers := array_append(answers, message.id::text);
        details := array_append(details, a2a.message_details(message));
        FOREACH recipient IN ARRAY sent.notified LOOP
            recipients := array_append(recipients, recipient);
            event_contracts := array_append(event_contracts, contract.id);
            request_ids := array_append(request_ids, (send.actor).request_id);
            payloads := array_append(
                payloads, a2a.message_facts(message, (send.actor).name, contract.max_turns)
            );
        END LOOP;
    END LOOP;

    IF messages IS NOT NULL THEN
        done := a2a.use_units(senders, 'messages_per_hour');
        done := a2a.keep_receipts(actors, fingerprints, answers);
        INSERT INTO contracts_message SELECT * FROM unnest(messages);
        UPDATE contracts_contract changed SET (current_turns, chain_head, updated_at) = (
            SELECT turn_number, hash, created_at FROM unnest(messages)
            WHERE contract_id = changed.id ORDER BY turn_number DESC LIMIT 1
        ) WHERE id = ANY (contracts);
        done := a2a.audit_many(actors, 'message.sent', contracts, details);
        done := a2a.publish_many(request_ids, 'message', event_contracts, payloads, recipients);
    END IF;
    previous := a2a.enter(previous);
    RETURN results;
END $$;

-- These functions make every change to a task except cancelling it, under its contract's lock.

CREATE FUNCTION a2a.is_open_task(state text) RETURNS boolean IMMUTABLE
    RETURN state IN ('submitted', 'working', 'input_required');

CREATE FUNCTION a2a.bridge_details(task uuid) RETURNS jsonb STABLE
    RETURN jsonb_build_object('via', 'bridge', 'task_id', task);

-- This is the end reason of a task whose held request's credential was revoked.
CREATE FUNCTION a2a.revoked_reason() RETURNS text IMMUTABLE
    RETURN 'The key or token that sent the request was revoked';

-- A request's result has a `refusal` with `facts`, or an `earlier` request's receipt, or the rest.
CREATE TYPE a2a.requested AS (
    refusal text, facts jsonb, earlier text, notified uuid[], turn_number integer,
    turns_remaining integer, at timestamptz, expires_at timestamptz
);

-- Posts or holds a request, in one round trip like a send. It starts a new task if `id` equals
-- `task_id`. A null content stands for a faulty draft, as in `a2a.send_message`.
CREATE FUNCTION a2a.send_request(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer, addressee uuid,
    contract_id uuid, id uuid, task_id uuid, content text, envelope text
) RETURNS a2a.requested LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
    requested a2a.requested := a2a.try_request(
        actor, fingerprint, default_per_hour, addressee, contract_id,
        a2a.request_message(id => id, task_id => task_id, content => content, envelope => envelope)
    );
BEGIN
    previous := a2a.enter(previous);
    RETURN requested;
END $$;

CREATE FUNCTION a2a.request_message(id uuid, task_id uuid, content text, envelope text)
RETURNS contracts_message LANGUAGE plpgsql AS $$
DECLARE
    message contracts_message;
BEGIN
    message.id := id;
    message.task_id := task_id;
    message.content := content;
    message.envelope := envelope;
    message.message_type := 'request';
    message.task_state := 'working';
    RETURN message;
END $$;

CREATE FUNCTION a2a.try_request(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer, addressee uuid,
    target uuid, request contracts_message
) RETURNS a2a.requested LANGUAGE plpgsql AS $$
DECLARE
    requested a2a.requested;
    admitted record := a2a.admit_send(actor, fingerprint, default_per_hour);
    contract a2a.contract_state;
    posted a2a.sent;
    free_turns integer;
    done text;
BEGIN
    requested.refusal := admitted.refusal;
    requested.facts := admitted.facts;
    requested.earlier := admitted.earlier;
    IF requested.refusal IS NOT NULL OR requested.earlier IS NOT NULL THEN
        RETURN requested;
    END IF;

    SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head INTO contract
    FROM contracts_contract WHERE id = target AND party_ids @> ARRAY[actor.id, addressee]
    FOR NO KEY UPDATE;
    requested.at := clock_timestamp();
    free_turns := contract.max_turns - contract.current_turns;
    IF contract.status = 'proposed' THEN
        free_turns := free_turns - a2a.count_held_requests(target);
    END IF;
    IF contract.id IS NULL THEN
        requested.refusal := 'NOT_FOUND';
    ELSIF a2a.state_at(contract, requested.at) NOT IN ('proposed', 'active') THEN
        requested.refusal := 'INVALID_STATE';
        requested.facts := jsonb_build_object('state', a2a.state_at(contract, requested.at));
    ELSIF free_turns < 2 THEN
        requested.refusal := 'MAX_TURNS';
    ELSIF request.content IS NULL THEN
        requested.refusal := 'BAD_DRAFT';
    ELSIF request.id <> request.task_id THEN
        SELECT 'TASK_ENDED', jsonb_build_object('state', state)
        INTO requested.refusal, requested.facts
        FROM contracts_task WHERE id = request.task_id AND NOT a2a.is_open_task(state);
    END IF;
    IF requested.refusal IS NOT NULL THEN
        RETURN requested;
    END IF;

    done := a2a.use_unit(actor.id, 'messages_per_hour');
    done := a2a.keep_receipt(actor, fingerprint, request.id || ' ' || request.task_id);
    requested.turn_number := CASE contract.status
        WHEN 'active' THEN contract.current_turns + 1 ELSE 0
    END;
    requested.turns_remaining := contract.max_turns - requested.turn_number;
    requested.expires_at := contract.expires_at;
    IF request.id = request.task_id THEN
        INSERT INTO contracts_task (
            id, contract_id, caller_id, agent_id, created_at, updated_at, first_turn, last_turn,
            state
        ) VALUES (
            request.id, target, actor.id, addressee, requested.at, requested.at,
            requested.turn_number, requested.turn_number,
            CASE contract.status WHEN 'active' THEN 'working' ELSE 'submitted' END
        );
    ELSIF contract.status = 'active' THEN
        PERFORM a2a.resume_task(request.task_id, requested.turn_number, requested.at);
    END IF;

    IF contract.status = 'active' THEN
        request.created_at := requested.at;
        posted := a2a.post_message(actor, contract, request);
        requested.notified := posted.notified;
    ELSE
        INSERT INTO contracts_heldrequest (
            id, contract_id, task_id, sender_id, content, envelope, created_at,
            key_id, address, request_id
        ) VALUES (
            request.id, target, request.task_id, actor.id, request.content, request.envelope,
            requested.at, actor.key_id, actor.address, actor.request_id
        );
        PERFORM a2a.audit(actor, 'task.held', NULL, target, a2a.bridge_details(request.task_id));
    END IF;
    RETURN requested;
END $$;

CREATE FUNCTION a2a.resume_task(task uuid, turn integer, at timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE contracts_task SET
        state = 'working', first_turn = coalesce(nullif(first_turn, 0), turn), last_turn = turn,
        updated_at = at
    WHERE id = task;
END $$;

CREATE FUNCTION a2a.audit_ended_tasks(actor a2a.actor, target uuid, state text, count bigint)
RETURNS void RETURN a2a.audit(
    a2a.platform_during(actor), 'task.ended', NULL, target,
    jsonb_build_object('task_state', state, 'count', count)
);

-- Counts the held requests of all parties, since each of them will take a turn.
CREATE FUNCTION a2a.count_held_requests(target uuid) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    held integer := (SELECT count(*) FROM contracts_heldrequest WHERE contract_id = target);
BEGIN
    previous := a2a.enter(previous);
    RETURN held;
END $$;

-- Posts each held request in its sender's name, with the credential and address that it came with.
CREATE FUNCTION a2a.post_held_requests(actor a2a.actor, target uuid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    held record;
    sender a2a.actor;
    contract a2a.contract_state;
    message contracts_message;
    withheld integer := 0;
BEGIN
    FOR held IN
        SELECT request.*, agent.name, agent.status,
               credential.fault IS NOT DISTINCT FROM 'KEY_DEACTIVATED' AS is_revoked
        FROM contracts_heldrequest request
        JOIN access_agent agent ON agent.id = request.sender_id
        LEFT JOIN a2a.credential(request.key_id) credential ON true
        WHERE request.contract_id = target ORDER BY request.created_at
    LOOP
        IF held.status <> 'active' OR held.is_revoked THEN
            -- Nothing new reaches a peer in the name of a suspended agent or a revoked credential.
            UPDATE contracts_task SET
                state = 'failed', updated_at = clock_timestamp(),
                end_reason = CASE WHEN NOT held.is_revoked
                    THEN format('%s was suspended when its request was due', held.name)
                    ELSE a2a.revoked_reason() END
            WHERE id = held.task_id AND state = 'submitted';
            withheld := withheld + FOUND::integer;
            CONTINUE;
        END IF;
        SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head
        INTO contract FROM contracts_contract WHERE id = target;
        message := a2a.request_message(
            id => held.id, task_id => held.task_id, content => held.content, envelope => held.envelope
        );
        message.created_at := least(clock_timestamp(), contract.expires_at);
        PERFORM a2a.resume_task(held.task_id, contract.current_turns + 1, message.created_at);
        sender := ('agent', held.name, held.sender_id, held.address, held.request_id, held.key_id);
        PERFORM a2a.post_message(sender, contract, message);
    END LOOP;
    DELETE FROM contracts_heldrequest WHERE contract_id = target;
    IF withheld > 0 THEN
        PERFORM a2a.audit_ended_tasks(actor, target, 'failed', withheld);
    END IF;
    previous := a2a.enter(previous);
END $$;

-- Applies a reply to its task. Returns the new state, or null if it has ended or is another's.
CREATE FUNCTION a2a.answer_task(actor a2a.actor, task uuid, turn integer, reply contracts_message)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    new_state text := coalesce(reply.task_state, CASE reply.message_type
        WHEN 'request' THEN 'input_required'
        WHEN 'update' THEN 'working'
        WHEN 'status' THEN 'working'
        ELSE 'completed'
    END);
BEGIN
    -- IS TRUE makes the planner find the task by its key, and not by the index of open tasks.
    UPDATE contracts_task SET state = new_state, last_turn = turn, updated_at = reply.created_at
    WHERE id = task AND (agent_id = actor.id AND a2a.is_open_task(state)) IS TRUE;
    RETURN CASE WHEN FOUND THEN new_state END;
END $$;

-- Ends a contract's open tasks as it ends by the move `wanted`, and erases its held requests.
CREATE FUNCTION a2a.end_tasks(actor a2a.actor, target uuid, parties uuid[], wanted text, reason text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    new_state text := CASE wanted
        WHEN 'reject' THEN 'rejected' WHEN 'cancel' THEN 'cancelled' ELSE 'failed'
    END;
    ended bigint;
BEGIN
    UPDATE contracts_task SET state = new_state, end_reason = reason, updated_at = clock_timestamp()
    WHERE agent_id = ANY (parties) AND contract_id = target AND a2a.is_open_task(state);
    GET DIAGNOSTICS ended = ROW_COUNT;
    IF ended > 0 THEN
        DELETE FROM contracts_heldrequest WHERE contract_id = target;
        PERFORM a2a.audit_ended_tasks(actor, target, new_state, ended);
    END IF;
    previous := a2a.enter(previous);
END $$;

CREATE FUNCTION a2a.push_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM a2a.push(NEW.id, NEW.contract_id, NEW.state, NEW.updated_at, only_to => NULL);
    RETURN NULL;
END $$;

CREATE TRIGGER is_pushed AFTER UPDATE ON contracts_task
    FOR EACH ROW EXECUTE FUNCTION a2a.push_task();

-- Returns, from one snapshot, what tells a waiting caller whether to read its task again.
CREATE FUNCTION a2a.watch_task(caller uuid, credential text, task_id uuid)
RETURNS TABLE (seq bigint, fault text, state text, last_turn integer, is_overdue boolean)
LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || caller);
BEGIN
    RETURN QUERY
    SELECT coalesce((SELECT last_seq FROM webhooks_feed WHERE agent_id = caller), 0),
           (SELECT key.fault FROM a2a.credential(credential) key), task.state, task.last_turn,
           (SELECT a2a.is_overdue(status, expires_at)
            FROM contracts_contract WHERE id = task.contract_id)
    FROM contracts_task task WHERE task.id = task_id;
    previous := a2a.enter(previous);
END $$;

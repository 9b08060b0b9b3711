-- A caller's request, which opens a task or follows one up. It is held while its contract is proposed.

-- This is the end reason of a task whose held request's credential was revoked.
CREATE FUNCTION a2a.revoked_reason() RETURNS text IMMUTABLE
    RETURN 'The key or token that sent the request was revoked';

-- A request's result has a `refusal` with `facts`, or an `earlier` request's receipt, or the rest.
CREATE TYPE a2a.requested AS (
    refusal text, facts jsonb, earlier text, notified uuid[], turn_number integer,
    turns_remaining integer, contract_id uuid, at timestamptz, files text, conversation_id uuid
);

-- This is what a request says beside its message. `seconds` is the life of a task that it opens, and
-- the last four fields are the `a2a.budget` of a job that it starts.
CREATE TYPE a2a.request_options AS (
    addressee uuid, seconds float8, via text, is_metadata_withheld boolean, parent_id uuid,
    max_tasks integer, max_depth integer, max_tokens bigint, max_cost numeric
);

-- Posts or holds a request, in one round trip like a send. It starts a new task if `id` equals
-- `task_id`. A null content stands for a faulty draft, as in `a2a.send_message`.
CREATE FUNCTION a2a.send_request(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    options a2a.request_options, contract_id uuid, id uuid, task_id uuid, content text, files text,
    extras text, envelope text
) RETURNS a2a.requested LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
    requested a2a.requested := a2a.try_request(
        actor, fingerprint, default_per_hour, options, contract_id,
        a2a.request_message(id, task_id, content, files, extras, envelope)
    );
BEGIN
    previous := a2a.enter(previous);
    RETURN requested;
END $$;

CREATE FUNCTION a2a.request_message(
    id uuid, task_id uuid, content text, files text, extras text, envelope text
) RETURNS contracts_message LANGUAGE plpgsql AS $$
DECLARE
    message contracts_message;
BEGIN
    message.id := id;
    message.task_id := task_id;
    message.content := content;
    message.files := files;
    message.extras := extras;
    message.envelope := envelope;
    message.message_type := 'request';
    message.task_state := 'working';
    RETURN message;
END $$;

CREATE FUNCTION a2a.try_request(
    actor a2a.actor, fingerprint a2a.fingerprint, default_per_hour integer,
    options a2a.request_options, target uuid, request contracts_message
) RETURNS a2a.requested LANGUAGE plpgsql AS $$
DECLARE
    requested a2a.requested;
    admitted record := a2a.admit_send(actor, fingerprint, default_per_hour);
    contract a2a.contract_state;
    task contracts_task;
    parent contracts_task;
    joining record;
    checked a2a.checked_files;
    posted a2a.sent;
    done text;
BEGIN
    requested.refusal := admitted.refusal;
    requested.facts := admitted.facts;
    requested.earlier := admitted.earlier;
    IF requested.refusal IS NOT NULL OR requested.earlier IS NOT NULL THEN
        PERFORM a2a.drop_repeated_uploads(
            actor.id, split_part(requested.earlier, ' ', 1)::uuid, request.files
        );
        RETURN requested;
    END IF;

    SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head, format_version,
           kept_turns, sole_task_id, ends_with_task_id, conversation_id
    INTO contract FROM contracts_contract
    WHERE id = target AND party_ids @> ARRAY[actor.id, options.addressee] FOR NO KEY UPDATE;
    IF options.parent_id IS NOT NULL THEN
        joining := a2a.check_parent(actor.id, options.parent_id);
        parent := joining.parent;
        requested.refusal := joining.refusal;
        requested.facts := joining.facts;
        IF requested.refusal IS NOT NULL THEN
            RETURN requested;
        END IF;
    END IF;
    requested.at := clock_timestamp();
    requested.contract_id := target;
    requested.conversation_id := contract.conversation_id;
    request.created_at := requested.at;
    IF contract.id IS NULL THEN
        requested.refusal := 'NOT_FOUND';
    ELSIF a2a.state_at(contract, requested.at) NOT IN ('proposed', 'active') THEN
        requested.refusal := 'INVALID_STATE';
        requested.facts := jsonb_build_object('state', a2a.state_at(contract, requested.at));
    ELSE
        IF request.id <> request.task_id THEN
            SELECT * INTO STRICT task FROM contracts_task WHERE id = request.task_id;
            done := a2a.lock_job(task.job_id);
            task := a2a.catch_up(actor, task, requested.at);
        END IF;
        requested.refusal := a2a.request_refusal(actor, contract, task, request);
        requested.facts := jsonb_build_object('state', task.state);
    END IF;
    IF requested.refusal IS NULL AND request.files IS NOT NULL THEN
        checked := a2a.check_files(actor.id, target, request.files);
        requested.refusal := checked.refusal;
        requested.facts := checked.facts;
        request.files := checked.listed;
    END IF;
    IF requested.refusal IS NOT NULL THEN
        RETURN requested;
    END IF;

    IF request.files IS NOT NULL THEN
        PERFORM a2a.attach_files(target, request.id, checked);
        requested.files := request.files;
    END IF;
    done := a2a.use_unit(actor.id, 'messages_per_hour');
    done := a2a.keep_receipt(actor, fingerprint, request.id || ' ' || request.task_id);
    requested.turn_number := CASE contract.status
        WHEN 'active' THEN contract.current_turns + 1 ELSE 0
    END;
    requested.turns_remaining := contract.max_turns - requested.turn_number;
    IF task.id IS NULL THEN
        task.id := request.id;
        task.caller_id := actor.id;
        task.created_at := requested.at;
        task.expires_at :=
            least(requested.at + make_interval(secs => options.seconds), contract.expires_at);
        task := a2a.placed_in_job(
            task, parent, (options.max_tasks, options.max_depth, options.max_tokens, options.max_cost)
        );
        INSERT INTO contracts_task (
            id, contract_id, conversation_id, caller_id, agent_id, created_at, updated_at,
            expires_at, job_id, parent_id, parent_caller_id, depth, lineage,
            first_turn, last_turn, request_turn, unanswered, is_metadata_withheld, state
        ) VALUES (
            task.id, target, contract.conversation_id, actor.id, options.addressee,
            requested.at, requested.at,
            task.expires_at, task.job_id, task.parent_id, task.parent_caller_id, task.depth,
            task.lineage,
            requested.turn_number, requested.turn_number, requested.turn_number, 1,
            options.is_metadata_withheld,
            CASE contract.status WHEN 'active' THEN 'working' ELSE 'submitted' END
        );
    ELSE
        PERFORM a2a.add_request(
            task.id, requested.turn_number, requested.at, options.is_metadata_withheld
        );
    END IF;

    IF contract.status = 'active' THEN
        posted := a2a.post_message(actor, contract, request, options.via);
        requested.notified := posted.notified;
    ELSE
        INSERT INTO contracts_heldrequest (
            id, contract_id, task_id, sender_id, content, files, extras, envelope, created_at,
            key_id, address, request_id, via
        ) VALUES (
            request.id, target, request.task_id, actor.id, request.content, request.files,
            request.extras, request.envelope, requested.at,
            actor.key_id, actor.address, actor.request_id, options.via
        );
        done := a2a.audit(
            actor, 'task.held', NULL, target, a2a.task_details(request.task_id, options.via)
        );
    END IF;
    RETURN requested;
END $$;

-- Returns why an open contract cannot take a request, or null. `task` is the one that it follows up.
CREATE FUNCTION a2a.request_refusal(
    actor a2a.actor, contract a2a.contract_state, task contracts_task, request contracts_message
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF NOT a2a.is_open_task(task.state) THEN
        RETURN 'TASK_ENDED';
    ELSIF contract.ends_with_task_id <> request.task_id THEN
        RETURN 'ANOTHER_TASKS_CONTRACT';
    ELSIF task.state = 'input_required' AND contract.max_turns - contract.current_turns >= 2 THEN
        NULL;  -- The question has kept the two turns.
    ELSIF a2a.spare_turns(contract) < 2 THEN
        IF a2a.free_overdue_turns(actor, contract, request.created_at) < 2 THEN
            RETURN 'MAX_TURNS';
        END IF;
    END IF;
    RETURN CASE WHEN request.content IS NULL THEN 'BAD_DRAFT' END;
END $$;

-- Counts a further request of a task, or a held one as it is posted. `turn` is 0 while it is held.
CREATE FUNCTION a2a.add_request(task uuid, turn integer, at timestamptz, is_withheld boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE contracts_task SET
        state = CASE turn WHEN 0 THEN state ELSE 'working' END,
        unanswered = CASE WHEN state = 'submitted' AND turn > 0 THEN 1 ELSE unanswered + 1 END,
        first_turn = coalesce(nullif(first_turn, 0), turn), last_turn = turn, request_turn = turn,
        is_metadata_withheld = is_metadata_withheld OR is_withheld, updated_at = at
    WHERE id = task;
END $$;

-- Posts each held request in its sender's name, with the credential and address that it came with.
CREATE FUNCTION a2a.post_held_requests(actor a2a.actor, target uuid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    held record;
    task contracts_task;
    sender a2a.actor;
    contract a2a.contract_state;
    message contracts_message;
BEGIN
    FOR held IN
        SELECT request.*, agent.name, agent.status,
               credential.fault IS NOT DISTINCT FROM 'KEY_DEACTIVATED' AS is_revoked
        FROM contracts_heldrequest request
        JOIN access_agent agent ON agent.id = request.sender_id
        LEFT JOIN a2a.credential(request.key_id) credential ON true
        WHERE request.contract_id = target ORDER BY request.created_at
    LOOP
        task := a2a.lock_task(actor, held.task_id);
        CONTINUE WHEN NOT a2a.is_open_task(task.state);
        IF held.status <> 'active' OR held.is_revoked THEN
            -- Nothing new reaches a peer in the name of a suspended agent or a revoked credential.
            IF task.state = 'submitted' THEN
                PERFORM a2a.end_task(a2a.platform_during(actor), task, 'failed', CASE
                    WHEN held.is_revoked THEN a2a.revoked_reason()
                    ELSE format('%s was suspended when its request was due', held.name)
                END);
            END IF;
            CONTINUE;
        END IF;
        SELECT id, status, party_ids, current_turns, max_turns, expires_at, chain_head, format_version
        INTO contract FROM contracts_contract WHERE id = target;
        message := a2a.request_message(
            held.id, held.task_id, held.content, held.files, held.extras, held.envelope
        );
        message.created_at := least(clock_timestamp(), contract.expires_at);
        PERFORM a2a.add_request(task.id, contract.current_turns + 1, message.created_at, false);
        sender := ('agent', held.name, held.sender_id, held.address, held.request_id, held.key_id);
        PERFORM a2a.post_message(sender, contract, message, held.via);
    END LOOP;
    DELETE FROM contracts_heldrequest WHERE contract_id = target;
    previous := a2a.enter(previous);
END $$;

-- Erases the held requests of a revoked credential, and cancels the tasks that they opened. Those
-- that have been posted meanwhile are left. The caller of this function has locked their contracts.
CREATE FUNCTION a2a.withdraw_held_requests(actor a2a.actor, ids uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    held record;
    task contracts_task;
BEGIN
    FOR held IN SELECT * FROM contracts_heldrequest WHERE id = ANY (ids) ORDER BY created_at LOOP
        DELETE FROM contracts_heldrequest WHERE id = held.id;
        CONTINUE WHEN NOT FOUND;
        SELECT * INTO STRICT task FROM contracts_task WHERE id = held.task_id;
        IF held.id = task.id THEN
            PERFORM a2a.end_task(actor, task, 'cancelled', a2a.revoked_reason(), held.via);
            PERFORM a2a.withdraw_proposal(actor, task, a2a.revoked_reason(), NULL);
        ELSE
            UPDATE contracts_task SET unanswered = unanswered - 1 WHERE id = task.id;
        END IF;
    END LOOP;
END $$;

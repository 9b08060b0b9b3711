-- What a message does in a contract that has open tasks: which request it answers, if any, and
-- whether it leaves each of the others its turn.

-- Selects a task's requests after a turn. Only requests have an envelope.
CREATE FUNCTION a2a.requests_after(task contracts_task, turn integer)
RETURNS SETOF contracts_message STABLE BEGIN ATOMIC
    SELECT * FROM contracts_message
    WHERE contract_id = (task).contract_id AND turn_number > turn
      AND turn_number <= (task).request_turn AND task_id = (task).id AND envelope IS NOT NULL;
END;

CREATE FUNCTION a2a.oldest_unanswered(task contracts_task) RETURNS contracts_message STABLE
    RETURN (SELECT request FROM a2a.requests_after(task, (task).settled_turn) request
            ORDER BY turn_number LIMIT 1);

-- Returns a task as it is once its requests up to the turn `seen` are settled. It reaches the state
-- `wanted` only if none is left, so that no answer is taken for that of a later request.
CREATE FUNCTION a2a.settled(task contracts_task, seen integer, wanted text) RETURNS contracts_task
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF seen >= task.request_turn THEN
        task.state := wanted;
        task.unanswered := 0;
        task.settled_turn := task.request_turn;
    ELSIF seen > task.settled_turn THEN
        task.unanswered := (SELECT count(*) FROM a2a.requests_after(task, seen));
        task.settled_turn := seen;
    END IF;
    RETURN task;
END $$;

-- Stores what `a2a.settled` returned. A task that is still working is offered again, unless a worker
-- has it and this step neither was that worker's nor settled anything. So is one whose question is
-- taken back.
CREATE FUNCTION a2a.save_settled(
    actor a2a.actor, before contracts_task, task contracts_task, is_by_its_worker boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_freed boolean := task.state = 'working'
        AND (is_by_its_worker OR task.unanswered < before.unanswered OR before.state <> 'working');
BEGIN
    UPDATE contracts_task SET
        state = task.state, unanswered = task.unanswered, settled_turn = task.settled_turn,
        last_turn = task.last_turn, updated_at = task.updated_at, finer_state = task.finer_state,
        claim = CASE WHEN NOT is_freed THEN claim END,
        lease_expires_at = CASE WHEN NOT is_freed THEN lease_expires_at END
    WHERE id = task.id;
    IF is_freed THEN
        PERFORM a2a.offer_task(actor, before);
    ELSIF task.state = 'input_required' AND before.awaits_owner AND before.claim IS NOT NULL THEN
        -- A question ends the run that asked it.
        PERFORM a2a.lock_task_feeds(task);
        PERFORM a2a.withdraw_approvals(actor, task.id, of_claim => before.claim);
    END IF;
END $$;

-- Returns why a claim is not the live one of a task, as the facts of a refusal, or null if it is.
CREATE FUNCTION a2a.claim_fault(task contracts_task, claim uuid) RETURNS jsonb STABLE
    RETURN CASE
        WHEN (task).state <> 'working' THEN jsonb_build_object('state', (task).state)
        WHEN (task).claim = claim THEN
            CASE WHEN (task).lease_expires_at IS NULL THEN '{"cause": "lapsed"}'::jsonb END
        WHEN (task).lease_expires_at IS NOT NULL THEN '{"cause": "taken"}'
        ELSE '{"cause": "unknown"}'
    END;

-- Returns the turn of the request that a message of a task is, or that it goes back to by its replies.
CREATE FUNCTION a2a.request_behind(task contracts_task, message_id uuid) RETURNS integer STABLE
BEGIN ATOMIC
    WITH RECURSIVE thread AS (
        SELECT reply_to, turn_number, envelope IS NOT NULL AS is_request
        FROM contracts_message WHERE id = message_id
        UNION ALL
        SELECT earlier.reply_to, earlier.turn_number, earlier.envelope IS NOT NULL
        FROM thread JOIN contracts_message earlier ON earlier.id = thread.reply_to
    )
    SELECT coalesce(max(turn_number), (task).first_turn) FROM thread WHERE is_request;
END;

-- Finds the task that a message is meant for, and the turn of the request that it answers.
-- `named_task` is the task of the message that it replies to.
CREATE FUNCTION a2a.addressed_task(
    actor a2a.actor, contract a2a.contract_state, message contracts_message, named_task uuid,
    given_claim uuid, OUT task contracts_task, OUT seen integer
) LANGUAGE plpgsql AS $$
DECLARE
    wanted uuid;
    done text;
BEGIN
    IF message.reply_to IS NOT NULL THEN
        wanted := named_task;
    ELSIF given_claim IS NOT NULL THEN
        SELECT id, claim_turn INTO wanted, seen FROM contracts_task
        WHERE agent_id = actor.id AND contract_id = contract.id AND a2a.is_open_task(state)
          AND claim = given_claim;
    ELSIF message.message_type IN ('message', 'response') THEN
        wanted := contract.sole_task_id;
    END IF;
    -- IS TRUE makes the planner find the task by its key, and not by an index of the agent's tasks.
    SELECT * INTO task FROM contracts_task WHERE id = wanted AND (agent_id = actor.id) IS TRUE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    done := a2a.lock_job(task.job_id);
    task := a2a.catch_up(actor, task, message.created_at);
    IF message.reply_to IS NOT NULL THEN
        seen := CASE WHEN task.request_turn = task.first_turn THEN task.first_turn
                     ELSE a2a.request_behind(task, message.reply_to) END;
    ELSIF given_claim IS NOT NULL THEN
        RETURN;
    ELSIF task.claim IS NULL THEN
        -- An agent that knows nothing of tasks is taken to answer the requests in their order. A
        -- lapsed claim still bars this, since its worker may be running and may make a remark.
        seen := coalesce((a2a.oldest_unanswered(task)).turn_number, task.request_turn);
    ELSE
        task := NULL;
    END IF;
END $$;

-- Returns the state that a reply's extras name. The json operators refuse an escaped NUL anywhere.
CREATE FUNCTION a2a.named_state(extras text) RETURNS text IMMUTABLE
    RETURN CASE replace(extras, '\u0000', '\u0001')::json ->> 'state'
        WHEN 'TASK_STATE_AUTH_REQUIRED' THEN 'auth_required'
        WHEN 'TASK_STATE_CANCELED' THEN 'cancelled'
    END;

-- Applies a message to the task that it answers, or refuses it. `task_state` is null if it is plain.
CREATE FUNCTION a2a.apply_to_tasks(
    actor a2a.actor, contract a2a.contract_state, message contracts_message, named_task uuid,
    claim uuid, OUT refusal text, OUT facts jsonb, OUT task_id uuid, OUT task_state text
) LANGUAGE plpgsql AS $$
DECLARE
    addressed record := a2a.addressed_task(actor, contract, message, named_task, claim);
    before contracts_task := addressed.task;
    task contracts_task := before;
    is_update boolean := message.task_state IS NULL AND message.message_type IN ('update', 'status');
    needed integer := 1;
BEGIN
    -- Catching up may end a delegated task, and its contract with it.
    IF contract.ends_with_task_id IS NOT NULL THEN
        IF task.id IS NULL THEN
            PERFORM a2a.lock_task(actor, contract.ends_with_task_id);
        END IF;
        SELECT jsonb_build_object('state', status, 'cause', 'contract', 'task_id', ends_with_task_id)
        INTO facts FROM contracts_contract WHERE id = contract.id AND closed_at IS NOT NULL;
        IF FOUND THEN
            refusal := CASE WHEN claim IS NULL THEN 'INVALID_STATE' ELSE 'CLAIM_LOST' END;
            RETURN;
        END IF;
    END IF;

    facts := CASE WHEN claim IS NOT NULL THEN a2a.claim_fault(task, claim) END;
    -- Finished work is not thrown away for a lapse alone, while no other worker has taken over.
    IF facts <> '{"cause": "lapsed"}' THEN
        refusal := 'CLAIM_LOST';
        RETURN;
    END IF;

    IF task.state = 'working' OR (task.state = 'input_required' AND addressed.seen >= task.request_turn)
    THEN
        IF NOT is_update THEN
            task := a2a.settled(task, addressed.seen, coalesce(message.task_state, CASE
                WHEN message.message_type = 'request' THEN 'input_required' ELSE 'completed'
            END));
            IF task.state IN ('input_required', 'failed') THEN
                task.finer_state := a2a.named_state(message.extras);
            END IF;
        ELSIF task.state = 'input_required' THEN
            -- The agent has taken its question back, so it owes an answer again.
            task.state := 'working';
            task.unanswered := 1;
            task.settled_turn := task.request_turn - 1;
        END IF;
        task_id := task.id;
        task_state := task.state;
        needed := 1 + a2a.kept_turns(task.state, task.unanswered)
                    - a2a.kept_turns(before.state, before.unanswered);
    END IF;

    IF needed > a2a.spare_turns(contract) THEN
        IF needed > a2a.free_overdue_turns(actor, contract, message.created_at) THEN
            refusal := 'MAX_TURNS';
            facts := jsonb_build_object('task_state', task_state, 'type', message.message_type);
            RETURN;
        END IF;
    END IF;
    IF task_id IS NOT NULL THEN
        task.last_turn := contract.current_turns + 1;
        task.updated_at := message.created_at;
        PERFORM a2a.save_settled(actor, before, task, claim IS NOT NULL AND NOT is_update);
    END IF;
END $$;

-- What follows from any change of a task, and the ways in which it ends without a reply. A task
-- changes only under its contract's lock.

CREATE FUNCTION a2a.is_open_task(state text) RETURNS boolean IMMUTABLE
    RETURN state IN ('submitted', 'working', 'input_required');

-- Returns the turns that a task keeps from all other messages. Every open task keeps at least one.
CREATE FUNCTION a2a.kept_turns(state text, unanswered integer) RETURNS integer IMMUTABLE
    RETURN CASE state
        WHEN 'submitted' THEN 2 * unanswered  -- A held request has yet to use its own turn.
        WHEN 'working' THEN unanswered
        WHEN 'input_required' THEN 2  -- One is for the caller's input, and one for the answer.
        ELSE 0
    END;

CREATE FUNCTION a2a.spare_turns(contract a2a.contract_state) RETURNS integer IMMUTABLE
    RETURN greatest((contract).max_turns - (contract).current_turns - (contract).kept_turns, 0);

-- Returns whether a task's deadline has passed, or its lease has run out, and nothing was done yet.
CREATE FUNCTION a2a.is_due(task contracts_task, moment timestamptz DEFAULT clock_timestamp())
RETURNS boolean IMMUTABLE
    RETURN a2a.is_open_task((task).state)
       AND least((task).expires_at, (task).lease_expires_at) <= moment;

-- Returns whether `a2a.catch_up` has anything to do for a task.
CREATE FUNCTION a2a.is_behind(task contracts_task) RETURNS boolean
    RETURN a2a.is_due(task)
        OR (a2a.is_open_task((task).state) AND a2a.cancellation((task).lineage) IS NOT NULL);

CREATE FUNCTION a2a.before_task_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT a2a.is_open_task(OLD.state) AND NEW.state <> OLD.state THEN
        RAISE check_violation USING MESSAGE = format('a task that is %s has ended', OLD.state);
    END IF;
    IF NEW.state <> 'working' THEN
        NEW.claim := NULL;
        NEW.lease_expires_at := NULL;
    END IF;
    IF (NEW.state, NEW.finer_state) NOT IN (('input_required', 'auth_required'), ('failed', 'cancelled'))
    THEN
        NEW.finer_state := NULL;
    END IF;
    -- Renewing a lease shows in none of these, so it wakes nobody.
    IF (NEW.state, NEW.last_turn, NEW.progress_at, NEW.tokens, NEW.cost, NEW.awaits_owner,
        NEW.lease_expires_at IS NULL)
        IS DISTINCT FROM
       (OLD.state, OLD.last_turn, OLD.progress_at, OLD.tokens, OLD.cost, OLD.awaits_owner,
        OLD.lease_expires_at IS NULL)
    THEN
        NEW.version := OLD.version + 1;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER is_versioned BEFORE UPDATE ON contracts_task
    FOR EACH ROW EXECUTE FUNCTION a2a.before_task_change();

-- The contract holds the sum of its tasks' kept turns, so that a plain send reads no task.
CREATE FUNCTION a2a.after_task_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    more_turns integer :=
        a2a.kept_turns(NEW.state, NEW.unanswered) - a2a.kept_turns(OLD.state, OLD.unanswered);
BEGIN
    IF more_turns <> 0 THEN
        UPDATE contracts_contract SET
            kept_turns = kept_turns + more_turns,
            sole_task_id = CASE WHEN sole_task_id = NEW.id THEN sole_task_id END
        WHERE id = NEW.contract_id;
    END IF;
    IF (NEW.state, NEW.last_turn) <> (OLD.state, OLD.last_turn) THEN
        PERFORM a2a.push(
            NEW.id, NEW.conversation_id, coalesce(NEW.finer_state, NEW.state), NEW.updated_at,
            only_to => NULL
        );
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER is_followed AFTER INSERT OR UPDATE ON contracts_task
    FOR EACH ROW EXECUTE FUNCTION a2a.after_task_change();

-- Returns what every audit entry about a task says. `via` names any door but the signed API.
CREATE FUNCTION a2a.task_details(task uuid, via text DEFAULT NULL) RETURNS jsonb STABLE
    RETURN jsonb_strip_nulls(jsonb_build_object('task_id', task, 'via', via));

-- Locks the feeds of all the contract's parties, since a message to them may follow a task's event.
CREATE FUNCTION a2a.lock_task_feeds(task contracts_task) RETURNS void
    RETURN a2a.lock_feeds((SELECT party_ids FROM contracts_contract WHERE id = (task).contract_id));

-- Tells both sides that a task has ended, and ends what depends on it. The agent is not told of a
-- task that it never got. The caller of this function has locked the feeds.
CREATE FUNCTION a2a.announce_end(actor a2a.actor, task contracts_task) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    is_cancelled boolean := task.state = 'cancelled';
    done text;
BEGIN
    done := a2a.publish(
        actor, CASE WHEN is_cancelled THEN 'task.cancelled' ELSE 'task.ended' END, task.contract_id,
        a2a.task_details(task.id) || CASE
            WHEN is_cancelled THEN jsonb_build_object('cancelled_by', actor.name)
            ELSE jsonb_build_object('state', task.state)
        END,
        CASE task.first_turn WHEN 0 THEN ARRAY[task.caller_id]
                             ELSE ARRAY[task.caller_id, task.agent_id] END,
        despite_freeze => EXISTS (SELECT FROM access_killswitch)
    );
    IF task.awaits_owner THEN
        PERFORM a2a.withdraw_approvals(actor, task.id, of_claim => NULL);
    END IF;
    IF task.state <> 'completed' THEN
        PERFORM a2a.cancel_beneath(task, task.id, 'A task that it was delegated from has ended');
    END IF;
    IF task.parent_id IS NOT NULL THEN
        PERFORM a2a.move_contract(a2a.platform_during(actor), id, 'stop', 'Its task has ended', 'idle')
        FROM contracts_contract WHERE id = task.contract_id AND ends_with_task_id = task.id;
    END IF;
END $$;

-- Ends an open task with no message, and erases any of its requests that are still held.
CREATE FUNCTION a2a.end_task(
    actor a2a.actor, task contracts_task, new_state text, reason text, via text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    details jsonb := a2a.task_details(task.id, via);
    done text;
BEGIN
    IF task.state = 'submitted' THEN
        DELETE FROM contracts_heldrequest WHERE contract_id = task.contract_id AND task_id = task.id;
    END IF;
    UPDATE contracts_task SET state = new_state, end_reason = reason, updated_at = clock_timestamp()
    WHERE id = task.id RETURNING * INTO task;
    details := details || jsonb_build_object('ending_hash', a2a.ending_hash(task));
    IF new_state = 'cancelled' THEN
        done := a2a.audit(actor, 'task.cancelled', task.caller_id, task.contract_id, details);
    ELSE
        details := details || jsonb_build_object('task_state', new_state);
        done := a2a.audit(actor, 'task.ended', NULL, task.contract_id, details);
    END IF;
    done := a2a.lock_task_feeds(task);
    done := a2a.announce_end(actor, task);
    previous := a2a.enter(previous);
END $$;

-- Ends a contract's open tasks as it ends by the move `wanted`.
CREATE FUNCTION a2a.end_tasks(actor a2a.actor, target uuid, wanted text, reason text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    parties uuid[] := (SELECT party_ids FROM contracts_contract WHERE id = target);
    task contracts_task;
BEGIN
    FOR task IN
        SELECT * FROM contracts_task
        WHERE agent_id = ANY (parties) AND contract_id = target AND a2a.is_open_task(state)
        ORDER BY created_at
    LOOP
        IF wanted = 'cancel' THEN
            PERFORM a2a.end_task(actor, task, 'cancelled', reason);
        ELSE
            PERFORM a2a.end_task(
                a2a.platform_during(actor), task,
                CASE wanted WHEN 'reject' THEN 'rejected' ELSE 'failed' END, reason
            );
        END IF;
    END LOOP;
    previous := a2a.enter(previous);
END $$;

-- Cancels the implied proposal of a task that ended while it was held, unless another task needs it.
CREATE FUNCTION a2a.withdraw_proposal(actor a2a.actor, task contracts_task, reason text, cause text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM contracts_contract
    WHERE id = task.contract_id AND status = 'proposed' AND proposer_id = task.caller_id
      AND implied_at IS NOT NULL AND kept_turns = 0;
    IF FOUND THEN
        PERFORM a2a.end_contracts(actor, ARRAY[task.contract_id], 'cancel', reason, cause);
    END IF;
END $$;

-- Cancels whichever of these tasks are still open, and returns the agents who were told. Without a
-- `reason`, each has that of the cancellation above it.
CREATE FUNCTION a2a.cancel_tasks(actor a2a.actor, ids uuid[], reason text, cause text)
RETURNS uuid[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    parties uuid[] := ARRAY(
        SELECT DISTINCT unnest(party_ids) FROM (
            SELECT party_ids FROM contracts_contract
            WHERE id = ANY (ARRAY(SELECT contract_id FROM contracts_task WHERE id = ANY (ids)))
            ORDER BY id FOR NO KEY UPDATE
        ) locked
    );
    task contracts_task;
    why text;
BEGIN
    PERFORM a2a.lock_feeds(parties);
    FOR task IN
        SELECT * FROM contracts_task WHERE id = ANY (ids) AND a2a.is_open_task(state) IS TRUE
        ORDER BY created_at
    LOOP
        why := coalesce(reason, a2a.cancellation(task.lineage));
        PERFORM a2a.end_task(actor, task, 'cancelled', why);
        IF task.state = 'submitted' THEN
            PERFORM a2a.withdraw_proposal(actor, task, why, cause);
        END IF;
    END LOOP;
    RETURN parties;
END $$;

-- Cancels what a task's worker has delegated, as its claim lapses or is released.
CREATE FUNCTION a2a.abandon_run(task contracts_task) RETURNS void
    RETURN a2a.cancel_beneath(task, (task).claim, 'The worker that delegated it has stopped');

-- Tells the agent that a working task is free for any of its workers.
CREATE FUNCTION a2a.offer_task(actor a2a.actor, task contracts_task) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM a2a.lock_task_feeds(task);
    PERFORM a2a.publish(
        actor, 'task.offered', task.contract_id, a2a.task_details(task.id), ARRAY[task.agent_id]
    );
    IF task.awaits_owner AND task.claim IS NOT NULL THEN
        PERFORM a2a.withdraw_approvals(actor, task.id, of_claim => task.claim);
    END IF;
END $$;

-- Applies a cancellation from above, a task's deadline or the lapse of its lease, and returns the
-- task as it is then. A write judges all deadlines at one moment, so that nothing it has checked can
-- end half way through it.
CREATE FUNCTION a2a.catch_up(actor a2a.actor, task contracts_task, moment timestamptz)
RETURNS contracts_task LANGUAGE plpgsql AS $$
DECLARE
    platform a2a.actor := a2a.platform_during(actor);
    why text := CASE WHEN a2a.is_open_task(task.state) THEN a2a.cancellation(task.lineage) END;
    previous text;
BEGIN
    IF why IS NULL AND NOT a2a.is_due(task, moment) THEN
        RETURN task;
    END IF;
    previous := a2a.enter('system');
    IF (SELECT a2a.is_overdue(status, expires_at, moment)
        FROM contracts_contract WHERE id = task.contract_id)
    THEN
        PERFORM a2a.end_contracts(platform, ARRAY[task.contract_id], 'expire', NULL, NULL);
    ELSIF why IS NOT NULL THEN
        PERFORM a2a.end_task(platform, task, 'cancelled', why);
        PERFORM a2a.withdraw_proposal(platform, task, why, 'idle');
    ELSIF task.expires_at <= moment THEN
        PERFORM a2a.end_task(platform, task, 'failed', 'The task was not finished by its deadline');
        PERFORM a2a.withdraw_proposal(platform, task, 'Its task passed its deadline', 'deadline');
    ELSE
        -- The claim itself stays, so that its answer is still taken until another worker claims.
        UPDATE contracts_task SET lease_expires_at = NULL, lapses = lapses + 1 WHERE id = task.id;
        PERFORM a2a.audit(
            platform, 'task.lapsed', task.agent_id, task.contract_id,
            a2a.task_details(task.id) || jsonb_build_object('lease_expired_at', task.lease_expires_at)
        );
        IF task.lapses + 1 >= task.max_lapses THEN
            PERFORM a2a.end_task(platform, task, 'failed', 'Its workers stopped before they finished');
        ELSE
            PERFORM a2a.abandon_run(task);
            PERFORM a2a.offer_task(platform, task);
        END IF;
    END IF;
    SELECT * INTO STRICT task FROM contracts_task WHERE id = task.id;
    previous := a2a.enter(previous);
    RETURN task;
END $$;

-- Locks a task's contract and its job, and returns the task once it has caught up. All of it is null
-- unless the scope can see the task.
CREATE FUNCTION a2a.lock_task(actor a2a.actor, task_id uuid) RETURNS contracts_task
LANGUAGE plpgsql AS $$
DECLARE
    task contracts_task;
    done text;
BEGIN
    PERFORM FROM contracts_contract
    WHERE id = (SELECT contract_id FROM contracts_task WHERE id = task_id) FOR NO KEY UPDATE;
    -- This is a separate statement, so that its snapshot is taken after the wait for the lock.
    SELECT * INTO task FROM contracts_task WHERE id = task_id;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    done := a2a.lock_job(task.job_id);
    RETURN a2a.catch_up(actor, task, clock_timestamp());
END $$;

-- Returns the spare turns of a locked contract, once its overdue tasks have given theirs back.
CREATE FUNCTION a2a.free_overdue_turns(
    actor a2a.actor, contract a2a.contract_state, moment timestamptz
) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    PERFORM a2a.catch_up(actor, task, moment) FROM contracts_task task
    WHERE agent_id = ANY (contract.party_ids) AND contract_id = contract.id
      AND a2a.is_open_task(state) AND a2a.is_due(task, moment);
    -- An implied proposal ends with its last task, and then it has no turn to spare.
    SELECT CASE status WHEN contract.status THEN kept_turns ELSE max_turns END
    INTO contract.kept_turns FROM contracts_contract WHERE id = contract.id;
    previous := a2a.enter(previous);
    RETURN a2a.spare_turns(contract);
END $$;

-- Erases the progress of a task whose message was redacted, since it may quote that. If the message
-- was a request, the task fails. The caller of this function has locked the contract.
CREATE FUNCTION a2a.redact_task(actor a2a.actor, task_id uuid, was_request boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    task contracts_task;
BEGIN
    UPDATE contracts_task SET progress_text = NULL, progress_fraction = NULL, progress_at = NULL
    WHERE id = task_id RETURNING * INTO STRICT task;
    IF was_request AND a2a.is_open_task(task.state) THEN
        PERFORM a2a.end_task(a2a.platform_during(actor), task, 'failed', 'Its request was redacted');
    END IF;
END $$;

-- Several writes in one transaction. contracts/shared_commits.py calls `a2a.lock_writes`, and then
-- makes each write on the condition of `a2a.has_locks`.

-- Takes the locks of all the writes, in the one order. Each has an agent, and a contract, a task or
-- both. A write is left out if its agent, its contract or its job is locked, so it holds up no other.
CREATE FUNCTION a2a.lock_writes(agents uuid[], contracts uuid[], tasks uuid[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    previous text := a2a.enter('system');
    write record;
    locked text := ' ';
    feeds uuid[];
    done text;
BEGIN
    -- A write may still need a lock that was not foreseen, and so out of order. This makes the
    -- transaction fail long before PostgreSQL would look for a deadlock and choose a victim.
    done := set_config('lock_timeout', '50ms', true);
    done := a2a.lock_platform(exclusive => false);
    FOR write IN
        SELECT given.*, contract.*
        FROM unnest(agents, contracts, tasks) WITH ORDINALITY given (agent, target, task, place),
        LATERAL (
            SELECT party_ids, kept_turns, max_turns - current_turns AS turns_left
            FROM contracts_contract
            WHERE id = coalesce(target, (SELECT contract_id FROM contracts_task WHERE id = task))
              AND agent = ANY (party_ids) AND a2a.try_lock_agent(agent)
            FOR NO KEY UPDATE SKIP LOCKED
        ) contract
    LOOP
        IF write.task IS NOT NULL THEN
            CONTINUE WHEN NOT a2a.try_lock_job_of(write.task);
        END IF;
        locked := locked || write.place || ' ';
        -- The writer's own feed gets an event only when a task or the contract ends.
        feeds := feeds || CASE WHEN write.kept_turns > 0 OR write.turns_left <= cardinality(agents)
                               THEN write.party_ids ELSE array_remove(write.party_ids, write.agent) END;
    END LOOP;
    done := a2a.lock_feeds(feeds);
    done := set_config('a2a.locked_writes', locked, true);
    previous := a2a.enter(previous);
END $$;

-- Returns whether the write at this place, from 1, has its locks. As the condition of a call it is
-- checked before the call is made, since it is stable and names no column.
CREATE FUNCTION a2a.has_locks(place integer) RETURNS boolean STABLE
    RETURN strpos(current_setting('a2a.locked_writes'), ' ' || place::text || ' ') > 0;

-- Returns false if another transaction has locked the task's job. An unknown task needs no lock.
CREATE FUNCTION a2a.try_lock_job_of(task uuid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    job uuid := (SELECT job_id FROM contracts_task WHERE id = task);
BEGIN
    IF job IS NULL THEN
        RETURN true;
    END IF;
    PERFORM FROM contracts_job WHERE id = job FOR NO KEY UPDATE SKIP LOCKED;
    RETURN FOUND;
END $$;

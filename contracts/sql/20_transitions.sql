-- This lists every way in which a contract's status can change. `name` is both the audit action and
-- the event, `by_field` is where the event names the actor, and %s in `reason` is the actor too.
CREATE VIEW a2a.transitions (move, from_status, to_status, name, by_field, reason) AS VALUES
    ('accept', 'proposed', 'active',    'contract.accepted',  'accepted_by',  NULL),
    ('reject', 'proposed', 'rejected',  'contract.rejected',  'rejected_by',  'Rejected by %s'),
    ('cancel', 'proposed', 'cancelled', 'contract.cancelled', 'cancelled_by', 'Cancelled by proposer (%s)'),
    ('close',  'active',   'closed',    'contract.closed',    'closed_by',    'Closed by %s'),
    ('expire', 'proposed', 'expired',   'contract.expired',   NULL,           'Expired before activation'),
    ('expire', 'active',   'closed',    'contract.expired',   NULL,           'Contract expired'),
    ('stop',   'proposed', 'cancelled', 'contract.cancelled', 'cancelled_by', NULL),
    ('stop',   'active',   'closed',    'contract.closed',    'closed_by',    NULL);
INSERT INTO a2a.grants VALUES ('a2a.transitions', 'SELECT');

-- This is the one check of whether a contract is past its deadline and has not been ended yet.
-- PostgreSQL's clock decides, so that all nodes agree.
CREATE FUNCTION a2a.is_overdue(
    status text, expires_at timestamptz, moment timestamptz DEFAULT clock_timestamp()
) RETURNS boolean IMMUTABLE
    RETURN status IN ('proposed', 'active') AND expires_at <= moment;

-- Returns the platform as an actor, with the id of the request that caused its action.
CREATE FUNCTION a2a.platform_during(actor a2a.actor) RETURNS a2a.actor IMMUTABLE
    RETURN ('system', 'system', NULL, NULL, (actor).request_id, NULL)::a2a.actor;

-- Changes the status of locked contracts, records it, tells every party and updates their tasks.
-- Returns false if the table has no such move for any of them. Without a `cause`, the cause of an end
-- is whoever is acting. Each step is one statement for all, since the kill switch may end many.
CREATE FUNCTION a2a.move_contracts(actor a2a.actor, ids uuid[], wanted text, reason text, cause text)
RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    step record;
    moved record;
    has_moved boolean := false;
    why text;
    facts jsonb;
    size integer[];
BEGIN
    IF wanted <> 'accept' THEN
        cause := coalesce(cause, CASE actor.kind WHEN 'agent' THEN 'party' ELSE 'person' END);
    END IF;
    FOR step IN SELECT * FROM a2a.transitions WHERE move = wanted LOOP
        why := coalesce(reason, format(step.reason, actor.name));
        WITH changed AS (
            UPDATE contracts_contract SET
                status = step.to_status,
                close_cause = cause,
                close_reason = why,
                closed_at = CASE WHEN wanted = 'expire' THEN expires_at
                                 WHEN wanted <> 'accept' THEN least(clock_timestamp(), expires_at) END,
                updated_at = clock_timestamp()
            -- IS TRUE makes the planner find the rows by their keys, and not by their status.
            WHERE id = ANY (ids) AND (status = step.from_status) IS TRUE
            RETURNING id, party_ids, kept_turns, created_at
        )
        SELECT array_agg(id) FILTER (WHERE place = 1) AS ids,
               array_agg(id) FILTER (WHERE place = 1 AND kept_turns > 0) AS with_tasks,
               array_agg(id) AS contracts, array_agg(party) AS parties
        INTO moved FROM (
            SELECT * FROM changed, unnest(party_ids) WITH ORDINALITY listed (party, place)
            ORDER BY created_at
        ) seats;
        CONTINUE WHEN moved.ids IS NULL;
        has_moved := true;

        facts := jsonb_strip_nulls(jsonb_build_object('status', step.to_status, 'reason', why));
        size := ARRAY[cardinality(moved.ids)];
        PERFORM a2a.audit_many(array_fill(actor, size), step.name, moved.ids, array_fill(facts, size));
        IF step.by_field IS NOT NULL THEN
            facts := facts || jsonb_build_object(step.by_field, actor.name);
        END IF;
        size := ARRAY[cardinality(moved.parties)];
        PERFORM a2a.publish_many(
            array_fill(actor.request_id, size), step.name, moved.contracts, array_fill(facts, size),
            moved.parties, despite_freeze => cause IS NOT DISTINCT FROM 'kill_switch'
        );
        IF wanted = 'accept' THEN
            PERFORM a2a.post_held_requests(actor, id) FROM unnest(moved.ids) id;
        ELSE
            PERFORM a2a.end_tasks(actor, id, wanted, why) FROM unnest(moved.with_tasks) id;
        END IF;
    END LOOP;
    RETURN has_moved;
END $$;

CREATE FUNCTION a2a.move_contract(
    actor a2a.actor, contract_id uuid, wanted text, reason text, cause text DEFAULT NULL
) RETURNS boolean
    RETURN a2a.move_contracts(actor, ARRAY[contract_id], wanted, reason, cause);

-- Ends those of the contracts that are still open, and returns the agents who were told. An overdue
-- contract has in effect ended already, so it expires whatever the move.
CREATE FUNCTION a2a.end_contracts(actor a2a.actor, ids uuid[], wanted text, reason text, cause text)
RETURNS uuid[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    parties uuid[];
    overdue uuid[];
BEGIN
    WITH locked AS (
        SELECT id, party_ids, status, expires_at FROM contracts_contract
        WHERE id = ANY (ids) AND (closed_at IS NULL) IS TRUE ORDER BY id FOR NO KEY UPDATE
    )
    SELECT ARRAY(SELECT DISTINCT unnest(party_ids) FROM locked),
           ARRAY(SELECT id FROM locked WHERE wanted = 'expire' OR a2a.is_overdue(status, expires_at))
    INTO parties, overdue;
    PERFORM a2a.lock_feeds(parties);
    IF cardinality(overdue) > 0 THEN
        PERFORM a2a.move_contracts(a2a.platform_during(actor), overdue, 'expire', NULL, 'deadline');
    END IF;
    IF wanted <> 'expire' THEN
        PERFORM a2a.move_contracts(actor, ids, wanted, reason, cause);
    END IF;
    RETURN parties;
END $$;

-- This trigger holds any other UPDATE of a status to the table of transitions as well.
CREATE FUNCTION a2a.refuse_transition() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM a2a.transitions WHERE from_status = OLD.status AND to_status = NEW.status
    ) THEN
        RAISE check_violation
        USING MESSAGE = format('a contract cannot go from %s to %s', OLD.status, NEW.status);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER follows_transitions BEFORE UPDATE OF status ON contracts_contract
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION a2a.refuse_transition();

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

-- Changes the status, records it, tells every party and updates the contract's tasks. Returns false
-- if the table has no such move. Without a `cause`, the cause of an end is whoever is acting.
CREATE FUNCTION a2a.move_contract(
    actor a2a.actor, contract_id uuid, wanted text, reason text, cause text DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    contract record;
    step record;
    facts jsonb;
BEGIN
    SELECT status, party_ids INTO STRICT contract
    FROM contracts_contract WHERE id = contract_id FOR NO KEY UPDATE;
    SELECT * INTO step FROM a2a.transitions WHERE move = wanted AND from_status = contract.status;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    reason := coalesce(reason, format(step.reason, actor.name));
    IF wanted <> 'accept' THEN
        cause := coalesce(cause, CASE actor.kind WHEN 'agent' THEN 'party' ELSE 'person' END);
    END IF;
    UPDATE contracts_contract SET
        status = step.to_status,
        close_cause = cause,
        close_reason = reason,
        closed_at = CASE WHEN wanted = 'expire' THEN expires_at
                         WHEN wanted <> 'accept' THEN least(clock_timestamp(), expires_at) END,
        updated_at = clock_timestamp()
    WHERE id = contract_id;

    facts := jsonb_strip_nulls(jsonb_build_object('status', step.to_status, 'reason', reason));
    PERFORM a2a.audit(actor, step.name, NULL, contract_id, facts);
    IF step.by_field IS NOT NULL THEN
        facts := facts || jsonb_build_object(step.by_field, actor.name);
    END IF;
    PERFORM a2a.publish(
        actor, step.name, contract_id, facts, contract.party_ids,
        despite_freeze => cause IS NOT DISTINCT FROM 'kill_switch'
    );
    IF wanted = 'accept' THEN
        PERFORM a2a.post_held_requests(actor, contract_id);
    ELSE
        PERFORM a2a.end_tasks(actor, contract_id, contract.party_ids, wanted, reason);
    END IF;
    RETURN true;
END $$;

-- Ends those of the contracts that are still open, and returns the agents who were told. An overdue
-- contract has in effect ended already, so it expires whatever the move.
CREATE FUNCTION a2a.end_contracts(actor a2a.actor, ids uuid[], wanted text, reason text, cause text)
RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    contract record;
    parties uuid[];
BEGIN
    ids := ARRAY(
        SELECT id FROM contracts_contract WHERE id = ANY (ids) AND closed_at IS NULL
        ORDER BY id FOR NO KEY UPDATE
    );
    parties := ARRAY(SELECT DISTINCT unnest(party_ids) FROM contracts_contract WHERE id = ANY (ids));
    PERFORM a2a.lock_feeds(parties);

    FOR contract IN
        SELECT id, status, expires_at FROM contracts_contract WHERE id = ANY (ids) ORDER BY created_at
    LOOP
        IF wanted = 'expire' OR a2a.is_overdue(contract.status, contract.expires_at) THEN
            PERFORM a2a.move_contract(a2a.platform_during(actor), contract.id, 'expire', NULL, 'deadline');
        ELSE
            PERFORM a2a.move_contract(actor, contract.id, wanted, reason, cause);
        END IF;
    END LOOP;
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

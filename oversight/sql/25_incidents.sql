-- Incidents are written as the trouble happens, so that a page only reads them and needs no worker.

CALL a2a.protect(
    'oversight_incident', $$a2a.scope_id('operator') IS NOT NULL AND agent_id = ANY ($own)$$
);
CALL a2a.protect(
    'oversight_incidentcontract',
    'EXISTS (SELECT FROM oversight_incident incident WHERE incident.id = incident_id)'
);
CALL a2a.protect(
    'oversight_dismissal', $$a2a.scope_id('operator') IS NOT NULL AND agent_id = ANY ($own)$$
);

-- Returns the kind of concern that refusals with a code make, once `needed` of them have come
-- `within` a time. There is no row for those that are routine, such as a lost race between an
-- agent's workers, or whose cause people know of already.
CREATE FUNCTION a2a.incident_rule(code text)
RETURNS TABLE (kind text, cause text, needed integer, within interval) IMMUTABLE LANGUAGE sql AS $$
    SELECT kind, cause, needed, within FROM (VALUES
        (1, code IN (
            'INVALID_SIGNATURE', 'KEY_DEACTIVATED', 'KEY_EXPIRED', 'MISSING_HEADERS',
            'MISSING_NONCE', 'NONCE_REPLAY', 'TIMESTAMP_EXPIRED'
        ), 'signatures', 'signatures', 5, interval '1 hour'),
        (2, code IN (
            'RATE_LIMITED', 'MAX_CONTRACTS_REACHED'
        ), 'limit', 'limit', 1, interval '1 hour'),
        (3, code NOT IN (
            'ALREADY_CLAIMED', 'ALREADY_RESPONDED', 'AGENT_SUSPENDED', 'SYSTEM_FROZEN',
            'UNAVAILABLE'
        ), 'refusals', code, 10, interval '15 minutes')
    ) rule (place, applies, kind, cause, needed, within)
    WHERE applies ORDER BY place LIMIT 1
$$;

CREATE FUNCTION a2a.incident_codes(wanted_cause text, among text[]) RETURNS text[] IMMUTABLE
    RETURN ARRAY(
        SELECT code FROM unnest(among) code, a2a.incident_rule(code) WHERE cause = wanted_cause
    );

-- Adds one refusal to its incident. Every refusal changes a tally, whether it is stored or not.
CREATE FUNCTION a2a.note_refusal() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    rule record;
    incident oversight_incident;
    moment timestamptz;
BEGIN
    SELECT * INTO rule FROM a2a.incident_rule(NEW.code);
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    LOOP
        SELECT * INTO incident FROM oversight_incident
        WHERE agent_id = NEW.agent_id AND cause = rule.cause FOR UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO oversight_incident (id, agent_id, kind, cause, began_at)
        VALUES (gen_random_uuid(), NEW.agent_id, rule.kind, rule.cause, clock_timestamp())
        ON CONFLICT DO NOTHING;
    END LOOP;

    -- The time is read under the lock, so that a dismissal can never cover a later refusal.
    moment := clock_timestamp();
    incident.refused_at := (moment || incident.refused_at)[:rule.needed];
    IF incident.refused_at[rule.needed] > moment - rule.within THEN
        incident.last_seen_at := moment;
    END IF;
    UPDATE oversight_incident SET
        refusals = refusals + 1, last_code = NEW.code, refused_at = incident.refused_at,
        raised_at = coalesce(raised_at, incident.last_seen_at), last_seen_at = incident.last_seen_at
    WHERE id = incident.id;

    -- A refusal may name any contract, and another's must stay unknown to this agent's operators.
    INSERT INTO oversight_incidentcontract AS kept (
        incident_id, contract_id, refusals, last_at, turn
    ) SELECT incident.id, id, 1, moment, current_turns FROM contracts_contract
    WHERE id = NEW.contract_id AND NEW.agent_id = ANY (party_ids)
    ON CONFLICT (incident_id, contract_id)
    DO UPDATE SET refusals = kept.refusals + 1, last_at = moment, turn = excluded.turn;
    RETURN NULL;
END $$;

CREATE TRIGGER note_refusal AFTER INSERT OR UPDATE OF count ON audit_tally
    FOR EACH ROW WHEN (NEW.agent_id IS NOT NULL) EXECUTE FUNCTION a2a.note_refusal();

-- Records which limits an agent is at. Reaching one more is new trouble. Capacity that was full but
-- refused nothing is forgotten as soon as there is room.
CREATE FUNCTION a2a.note_limits(agent uuid, limits jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    INSERT INTO oversight_incident AS kept (
        id, agent_id, kind, cause, began_at, raised_at, last_seen_at, full_limits, reached_limits
    ) VALUES (
        gen_random_uuid(), agent, 'limit', 'limit', now(), now(), now(), limits,
        limits - 'max_contracts'
    ) ON CONFLICT (agent_id, cause) DO UPDATE SET
        full_limits = limits, reached_limits = kept.reached_limits || excluded.reached_limits,
        last_seen_at = CASE WHEN kept.full_limits @> limits THEN kept.last_seen_at
                            ELSE clock_timestamp() END;
    DELETE FROM oversight_incident WHERE agent_id = agent AND cause = 'limit'
      AND refusals = 0 AND full_limits = '{}' AND reached_limits = '{}';
    previous := a2a.enter(previous);
END $$;

-- Trouble that is back after a quiet hour is news again, though its concern has lasted meanwhile.
CREATE FUNCTION a2a.count_return() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.times_back := OLD.times_back + 1;
    RETURN NEW;
END $$;

CREATE TRIGGER is_back BEFORE UPDATE OF last_seen_at ON oversight_incident FOR EACH ROW
    WHEN (NEW.last_seen_at > OLD.last_seen_at + interval '1 hour')
    EXECUTE FUNCTION a2a.count_return();

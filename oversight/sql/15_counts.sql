-- Charts must not read every audit entry of a week, and a send must not pay for charts. So the
-- sweep adds entries up by the minute and the hour. Those counts grow with the number of agents, so
-- it also keeps each team's sums and a running total for each span, which is what pages read.

CALL a2a.protect('oversight_teamcount', 'team_id IN (SELECT team_id FROM access_membership)');
CALL a2a.protect('oversight_opencount', 'team_id IN (SELECT team_id FROM access_membership)');
CALL a2a.protect(
    'oversight_spantotal', $$a2a.scope_id('operator') IS NOT NULL AND agent_id = ANY ($own)$$
);

CREATE FUNCTION a2a.no_id() RETURNS uuid IMMUTABLE
    RETURN '00000000-0000-0000-0000-000000000000'::uuid;

-- Lists the charts' periods at a moment. Each ends with the step that is under way.
CREATE FUNCTION a2a.spans(moment timestamptz)
RETURNS TABLE (name text, grain text, step interval, since timestamptz) STABLE LANGUAGE sql AS $$
    SELECT name, grain, step, date_bin(step, moment, to_timestamp(0)) - step * (steps - 1)
    FROM (VALUES
        ('hour', 'minute', interval '1 minute', 60),
        ('day', 'hour', interval '1 hour', 24),
        ('week', 'hour', interval '6 hours', 28)
    ) span (name, grain, step, steps)
$$;

-- `outcome` is 'sent' for messages, and else the refusal's code. `party_ids` are the agents whose
-- operators may count it, and only refusals have a contract.
CREATE TYPE a2a.activity_count AS (
    start timestamptz, outcome text, agent_id uuid, party_ids uuid[], contract_id uuid, count bigint
);

-- Counts entries by the minute. It counts the refusals of agents' requests, but not of people's.
-- Most refusals of a flood have no entry, so they are taken from their minute's tally once that
-- minute has ended. A refusal may name any contract, but counts only for one of the agent's own.
CREATE FUNCTION a2a.counts_in_trail(since timestamptz, until timestamptz)
RETURNS SETOF a2a.activity_count STABLE LANGUAGE sql AS $$
    SELECT sent.start, 'sent', sent.actor_id, contract.party_ids, a2a.no_id(), sent.count
    FROM (
        SELECT date_trunc('minute', at) AS start, actor_id, contract_id, count(*) FROM audit_entry
        WHERE at >= since AND at < until AND action = 'message.sent' GROUP BY 1, 2, 3
    ) sent, LATERAL (
        SELECT party_ids FROM contracts_contract WHERE id = sent.contract_id LIMIT 1
    ) contract
    UNION ALL
    SELECT start, code, agent_id, ARRAY[agent_id], coalesce((
        SELECT id FROM contracts_contract WHERE id = contract_id AND agent_id = ANY (party_ids)
    ), a2a.no_id()), count
    FROM (
        SELECT date_trunc('minute', at) AS start, coalesce(details ->> 'code', '') AS code,
               agent_id, contract_id, count(*)
        FROM audit_entry WHERE at >= since AND at < until AND action = 'request.refused'
        GROUP BY 1, 2, 3, 4
        UNION ALL
        SELECT minute, code, agent_id, contract_id, count - stored FROM audit_tally
        WHERE minute >= since - interval '1 minute' AND minute < until - interval '1 minute'
          AND count > stored
    ) refused
    WHERE agent_id IS NOT NULL
$$;

CREATE FUNCTION a2a.stored_counts(wanted_grain text, since timestamptz, until timestamptz)
RETURNS SETOF a2a.activity_count STABLE LANGUAGE sql AS $$
    SELECT start, 'sent', sender_id, party_ids, a2a.no_id(), count FROM oversight_messagecount
    WHERE grain = wanted_grain AND start >= since AND start < until
    UNION ALL
    SELECT start, code, agent_id, ARRAY[agent_id], contract_id, count FROM oversight_refusalcount
    WHERE grain = wanted_grain AND start >= since AND start < until
$$;

-- Lists the running totals that a count belongs to. Each side of a pair has a total of its own.
CREATE FUNCTION a2a.totals_of(outcome text, agent uuid, party_ids uuid[], contract_id uuid)
RETURNS TABLE (agent_id uuid, other_id uuid, is_own boolean) IMMUTABLE ROWS 2 LANGUAGE sql AS $$
    SELECT agent, contract_id, true WHERE outcome <> 'sent'
    UNION ALL
    SELECT side.* FROM unnest(party_ids) peer,
         LATERAL (VALUES (agent, peer, true), (peer, agent, false)) side
    WHERE peer <> agent
$$;

-- Lists each of some sorted teams with those before it, and `a2a.no_id()` for everybody.
CREATE FUNCTION a2a.each_team(team_ids uuid[])
RETURNS TABLE (team_id uuid, earlier_team_ids uuid[]) IMMUTABLE ROWS 3 LANGUAGE sql AS $$
    SELECT a2a.no_id(), '{}'::uuid[]
    UNION ALL
    SELECT id, team_ids[:place - 1] FROM unnest(team_ids) WITH ORDINALITY team (id, place)
$$;

CREATE FUNCTION a2a.count_open_contracts() RETURNS void LANGUAGE sql AS $$
    DELETE FROM oversight_opencount;
    INSERT INTO oversight_opencount (team_id, earlier_team_ids, count)
    SELECT team.team_id, team.earlier_team_ids, sum(count)
    FROM (
        SELECT team_ids, count(*) FROM (
            SELECT array_agg(DISTINCT agent.team_id ORDER BY agent.team_id) AS team_ids
            FROM contracts_contract contract, unnest(party_ids) party
            JOIN access_agent agent ON agent.id = party
            WHERE contract.status IN ('proposed', 'active') GROUP BY contract.id
        ) contracts GROUP BY 1
    ) shared, a2a.each_team(team_ids) team
    GROUP BY 1, 2;
$$;

-- Counts the entries up to `until`, and forgets the counts that no chart reaches back to.
CREATE FUNCTION a2a.roll_up(until timestamptz) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    oldest_hour timestamptz := until - interval '8 days';
    oldest_minute timestamptz := until - interval '2 hours';
    mark oversight_mark;
    moment timestamptz;
BEGIN
    INSERT INTO oversight_mark VALUES (true, oldest_hour) ON CONFLICT DO NOTHING;
    SELECT * INTO mark FROM oversight_mark FOR UPDATE;
    until := greatest(until, mark.counted_until);
    moment := greatest(now(), mark.totalled_at);
    IF mark.totalled_at IS NULL THEN
        -- The sums and totals are made afresh, from the counts that are stored already.
        DELETE FROM oversight_teamcount;
        DELETE FROM oversight_spantotal;
    END IF;

    -- Every part of this statement sees the stored counts as they were before it.
    WITH fresh AS (
        SELECT grain, date_trunc(grain, start, 'UTC') AS start, outcome, agent_id, party_ids,
               contract_id, sum(count) AS count
        FROM a2a.counts_in_trail(greatest(mark.counted_until, oldest_hour), until),
             unnest(ARRAY['minute', 'hour']) grain
        WHERE grain = 'hour' OR start >= oldest_minute GROUP BY 1, 2, 3, 4, 5, 6
    ), messages AS (
        INSERT INTO oversight_messagecount AS kept (grain, start, sender_id, party_ids, count)
        SELECT grain, start, agent_id, party_ids, count FROM fresh WHERE outcome = 'sent'
        ON CONFLICT (grain, start, sender_id, party_ids)
        DO UPDATE SET count = kept.count + excluded.count
    ), refusals AS (
        INSERT INTO oversight_refusalcount AS kept (
            grain, start, agent_id, code, contract_id, count
        ) SELECT grain, start, agent_id, outcome, contract_id, count FROM fresh
        WHERE outcome <> 'sent'
        ON CONFLICT (grain, start, agent_id, code, contract_id)
        DO UPDATE SET count = kept.count + excluded.count
    ), added AS (
        SELECT * FROM fresh
        UNION ALL
        SELECT grain, stored.* FROM unnest(ARRAY['minute', 'hour']) grain,
             a2a.stored_counts(grain, '-infinity', 'infinity') stored
        WHERE mark.totalled_at IS NULL
    ), teams AS (
        INSERT INTO oversight_teamcount AS kept (
            team_id, earlier_team_ids, grain, start, outcome, count
        ) SELECT team.team_id, team.earlier_team_ids, grain, start, outcome, sum(count)
        FROM (
            SELECT grain, start, outcome, sum(count) AS count, ARRAY(
                SELECT DISTINCT team_id FROM access_agent WHERE id = ANY (party_ids) ORDER BY 1
            ) AS team_ids
            FROM added GROUP BY 1, 2, 3, 5
        ) shared, a2a.each_team(team_ids) team
        GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT (team_id, grain, start, outcome, earlier_team_ids)
        DO UPDATE SET count = kept.count + excluded.count
    ), changes AS (
        SELECT span.name, outcome, agent_id, party_ids, contract_id, count
        FROM a2a.spans(moment) span JOIN added ON added.grain = span.grain AND start >= span.since
        UNION ALL
        SELECT span.name, outcome, agent_id, party_ids, contract_id, -count
        FROM a2a.spans(moment) span JOIN a2a.spans(mark.totalled_at) earlier USING (name),
             LATERAL (
                 SELECT * FROM a2a.stored_counts(span.grain, earlier.since, span.since) OFFSET 0
             ) left_behind
    )
    INSERT INTO oversight_spantotal AS kept (span, outcome, agent_id, other_id, count, sent)
    SELECT name, outcome, total.agent_id, total.other_id, sum(count), sum(count * is_own::integer)
    FROM changes, a2a.totals_of(outcome, changes.agent_id, party_ids, contract_id) total
    GROUP BY 1, 2, 3, 4
    ON CONFLICT (span, outcome, agent_id, other_id)
    DO UPDATE SET count = kept.count + excluded.count, sent = kept.sent + excluded.sent;

    UPDATE oversight_mark SET counted_until = until, totalled_at = moment;
    PERFORM a2a.count_open_contracts();
    DELETE FROM oversight_spantotal WHERE count = 0;
    DELETE FROM oversight_messagecount
    WHERE (grain = 'hour' AND start < oldest_hour) OR (grain = 'minute' AND start < oldest_minute);
    DELETE FROM oversight_refusalcount
    WHERE (grain = 'hour' AND start < oldest_hour) OR (grain = 'minute' AND start < oldest_minute);
    DELETE FROM oversight_teamcount
    WHERE (grain = 'hour' AND start < oldest_hour) OR (grain = 'minute' AND start < oldest_minute);
END $$;

-- An agent takes its counts along to another team, so the next roll-up makes the sums afresh.
CREATE FUNCTION a2a.forget_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE oversight_mark SET totalled_at = NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER takes_its_counts AFTER UPDATE OF team_id ON access_agent
    FOR EACH ROW WHEN (OLD.team_id <> NEW.team_id) EXECUTE FUNCTION a2a.forget_totals();

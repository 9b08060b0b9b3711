-- What the overview shows: the sums and totals of 15_counts.sql, brought up to this moment with the
-- entries that came since the last roll-up. The figures are therefore exact even if none has run.

-- Returns the teams whose sums the scope reads.
CREATE FUNCTION a2a.counted_teams() RETURNS uuid[] STABLE
    RETURN CASE WHEN a2a.sees_all() THEN ARRAY[a2a.no_id()]
                ELSE ARRAY(SELECT team_id FROM access_membership) END;

-- Returns how many of the scope's contracts were open at a roll-up after `since`, or else null.
CREATE FUNCTION a2a.open_contracts_counted(since timestamptz) RETURNS bigint STABLE
LANGUAGE plpgsql AS $$
DECLARE
    teams uuid[] := a2a.counted_teams();
BEGIN
    RETURN (
        SELECT sum(count) FROM oversight_opencount
        WHERE team_id = ANY (teams) AND NOT earlier_team_ids && teams
          AND (SELECT totalled_at > since FROM oversight_mark)
    );
END $$;

-- Returns three kinds of row, which `part` tells apart:
--   'step'     the messages (`sent`) and the refusals (`count`) in each step of the span
--   'outcome'  the total of each of the commonest codes, and that of 'sent'
--   'leader'   the 16 largest running totals of each of those outcomes
-- It is STABLE, so it sees the mark and the counts in one snapshot.
CREATE FUNCTION a2a.activity(span_name text, max_codes integer)
RETURNS TABLE (
    part text, start timestamptz, outcome text, agent_id uuid, other_id uuid, count bigint,
    sent bigint
) STABLE LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    own uuid[] := CASE WHEN NOT a2a.sees_all() THEN a2a.own_agents() END;
    teams uuid[] := a2a.counted_teams();
    mark oversight_mark;
    grain_now text;
    step_now interval;
    since_now timestamptz;
    since_then timestamptz;
BEGIN
    SELECT * INTO mark FROM oversight_mark WHERE totalled_at IS NOT NULL;
    SELECT since INTO since_then FROM a2a.spans(mark.totalled_at) WHERE name = span_name;
    SELECT grain, step, since INTO grain_now, step_now, since_now
    FROM a2a.spans(greatest(now(), mark.totalled_at)) WHERE name = span_name;

    RETURN QUERY
    WITH fresh AS MATERIALIZED (
        SELECT * FROM a2a.counts_in_trail(greatest(since_now, mark.counted_until), 'infinity')
        WHERE start >= since_now AND (own IS NULL OR outcome = 'sent' OR agent_id = ANY (own))
    ), sums AS (
        SELECT date_bin(step_now, start, since_now) AS start, outcome, sum(count) AS count FROM (
            SELECT start, outcome, count FROM oversight_teamcount
            WHERE team_id = ANY (teams) AND NOT earlier_team_ids && teams AND grain = grain_now
              AND start >= since_now AND mark.id
            UNION ALL SELECT start, outcome, count FROM fresh
        ) counts GROUP BY 1, 2
    ), outcomes AS (
        SELECT outcome, sum(count) AS count FROM sums GROUP BY 1
        ORDER BY outcome = 'sent' DESC, 2 DESC, 1 LIMIT max_codes + 1
    ), changes AS (
        SELECT outcome, total.agent_id, total.other_id, sum(count) AS count,
               sum(count * is_own::integer) AS sent
        FROM (
            SELECT outcome, agent_id, party_ids, contract_id, count FROM fresh
            UNION ALL
            SELECT outcome, agent_id, party_ids, contract_id, -count
            FROM a2a.stored_counts(grain_now, since_then, since_now) WHERE since_then < since_now
        ) change, a2a.totals_of(outcome, change.agent_id, party_ids, contract_id) total
        WHERE own IS NULL OR total.agent_id = ANY (own) GROUP BY 1, 2, 3
    )
    SELECT 'step', start, NULL, NULL::uuid, NULL::uuid,
           coalesce(sum(count) FILTER (WHERE outcome <> 'sent'), 0)::bigint,
           coalesce(sum(count) FILTER (WHERE outcome = 'sent'), 0)::bigint
    FROM generate_series(since_now, greatest(now(), mark.totalled_at), step_now) start
    LEFT JOIN sums USING (start) GROUP BY start
    UNION ALL
    SELECT 'outcome', NULL, outcome, NULL, NULL, count::bigint, NULL FROM outcomes
    UNION ALL
    SELECT 'leader', NULL, outcomes.outcome, leader.* FROM outcomes, LATERAL (
        SELECT * FROM (
            (
                SELECT agent_id, other_id, count, sent FROM oversight_spantotal
                WHERE span = span_name AND outcome = outcomes.outcome AND mark.id
                  AND (own IS NULL OR agent_id = ANY (own))
                  AND NOT (outcome, agent_id, other_id) IN (
                      SELECT outcome, agent_id, other_id FROM changes
                  )
                ORDER BY count DESC LIMIT 16
            )
            UNION ALL
            SELECT agent_id, other_id, (changes.count + coalesce(kept.count, 0))::bigint,
                   (changes.sent + coalesce(kept.sent, 0))::bigint
            FROM changes LEFT JOIN LATERAL (
                SELECT count, sent FROM oversight_spantotal
                WHERE (span, outcome, agent_id, other_id)
                    = (span_name, changes.outcome, changes.agent_id, changes.other_id) AND mark.id
                LIMIT 1
            ) kept ON true
            WHERE changes.outcome = outcomes.outcome
        ) totals WHERE count > 0 ORDER BY count DESC, agent_id, other_id LIMIT 16
    ) leader;
END $$;

-- Charts must not read every audit entry of a week, and a send must not pay for charts. So the
-- sweep adds entries up by the minute and the hour, and a page counts only the newer ones.

CREATE FUNCTION a2a.messages_in_trail(since timestamptz, until timestamptz)
RETURNS TABLE (start timestamptz, sender_id uuid, party_ids uuid[], count bigint) STABLE
LANGUAGE sql AS $$
    SELECT sent.start, sent.actor_id,
           (SELECT party_ids FROM contracts_contract WHERE id = sent.contract_id), sent.count
    FROM (
        SELECT date_trunc('minute', at) AS start, actor_id, contract_id, count(*) FROM audit_entry
        WHERE at >= since AND at < until AND action = 'message.sent' GROUP BY 1, 2, 3
    ) sent
$$;

-- Counts the refusals of agents' requests, but not of people's. Most refusals of a flood have no
-- entry, so they are taken from their minute's tally once that minute has ended.
CREATE FUNCTION a2a.refusals_in_trail(since timestamptz, until timestamptz)
RETURNS TABLE (start timestamptz, agent_id uuid, code text, count bigint) STABLE
LANGUAGE sql AS $$
    SELECT date_trunc('minute', at), agent_id, coalesce(details ->> 'code', ''), count(*)
    FROM audit_entry
    WHERE at >= since AND at < until AND action = 'request.refused' AND agent_id IS NOT NULL
    GROUP BY 1, 2, 3
    UNION ALL
    SELECT minute, agent_id, code, count - stored FROM audit_tally
    WHERE minute >= since - interval '1 minute' AND minute < until - interval '1 minute'
      AND count > stored AND agent_id IS NOT NULL
$$;

-- Counts the entries up to `until`, and forgets the counts that no chart reaches back to.
CREATE FUNCTION a2a.roll_up(until timestamptz) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    oldest_hour timestamptz := until - interval '8 days';
    oldest_minute timestamptz := until - interval '2 hours';
    since timestamptz;
BEGIN
    INSERT INTO oversight_mark VALUES (true, oldest_hour) ON CONFLICT DO NOTHING;
    SELECT greatest(counted_until, oldest_hour) INTO since FROM oversight_mark FOR UPDATE;
    IF since >= until THEN
        RETURN;
    END IF;

    INSERT INTO oversight_messagecount AS kept (grain, start, sender_id, party_ids, count)
    SELECT grain, date_trunc(grain, start, 'UTC'), sender_id, party_ids, sum(count)
    FROM a2a.messages_in_trail(since, until), unnest(ARRAY['minute', 'hour']) grain
    WHERE (grain = 'hour' OR start >= oldest_minute) AND party_ids IS NOT NULL GROUP BY 1, 2, 3, 4
    ON CONFLICT (grain, start, sender_id, party_ids)
    DO UPDATE SET count = kept.count + excluded.count;

    INSERT INTO oversight_refusalcount AS kept (grain, start, agent_id, code, count)
    SELECT grain, date_trunc(grain, start, 'UTC'), agent_id, code, sum(count)
    FROM a2a.refusals_in_trail(since, until), unnest(ARRAY['minute', 'hour']) grain
    WHERE grain = 'hour' OR start >= oldest_minute GROUP BY 1, 2, 3, 4
    ON CONFLICT (grain, start, agent_id, code) DO UPDATE SET count = kept.count + excluded.count;

    UPDATE oversight_mark SET counted_until = until;
    DELETE FROM oversight_messagecount
    WHERE (grain = 'hour' AND start < oldest_hour) OR (grain = 'minute' AND start < oldest_minute);
    DELETE FROM oversight_refusalcount
    WHERE (grain = 'hour' AND start < oldest_hour) OR (grain = 'minute' AND start < oldest_minute);
END $$;

-- The next two functions are STABLE, so they see the mark and the counts in one snapshot.

-- Counts the messages since a time, in two kinds of row: a total for each `step`, whose sender is
-- NULL, and a total for each sender and set of parties, whose start is NULL.
CREATE FUNCTION a2a.messages_since(since timestamptz, wanted_grain text, step interval)
RETURNS TABLE (start timestamptz, sender_id uuid, party_ids uuid[], count bigint) STABLE
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    uncounted timestamptz := greatest(since, (SELECT counted_until FROM oversight_mark));
BEGIN
    RETURN QUERY
    SELECT date_bin(step, part.start, since), part.sender_id, part.party_ids,
           sum(part.count)::bigint
    FROM (
        SELECT kept.start, kept.sender_id, kept.party_ids, kept.count
        FROM oversight_messagecount kept WHERE kept.grain = wanted_grain AND kept.start >= since
        UNION ALL SELECT * FROM a2a.messages_in_trail(uncounted, 'infinity')
    ) part
    WHERE part.party_ids IS NOT NULL
    GROUP BY GROUPING SETS ((1), (2, 3));
END $$;

-- Counts the refusals since a time, in two kinds of row: a total for each `step`, whose code is
-- NULL, and a total for each agent and code, whose start is NULL. `last` is the start of the last
-- minute or hour that had a refusal.
CREATE FUNCTION a2a.refusals_since(since timestamptz, wanted_grain text, step interval)
RETURNS TABLE (start timestamptz, agent_id uuid, code text, count bigint, last timestamptz) STABLE
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    uncounted timestamptz := greatest(since, (SELECT counted_until FROM oversight_mark));
BEGIN
    RETURN QUERY
    SELECT date_bin(step, part.start, since), part.agent_id, part.code, sum(part.count)::bigint,
           max(part.start)
    FROM (
        SELECT kept.start, kept.agent_id, kept.code, kept.count
        FROM oversight_refusalcount kept WHERE kept.grain = wanted_grain
        UNION ALL SELECT * FROM a2a.refusals_in_trail(uncounted, 'infinity')
    ) part
    WHERE part.start >= since
      AND ((SELECT a2a.sees_all()) OR part.agent_id = ANY ((SELECT a2a.own_agents())::uuid[]))
    GROUP BY GROUPING SETS ((1), (2, 3));
END $$;

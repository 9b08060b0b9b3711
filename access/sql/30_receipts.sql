CREATE TYPE a2a.attempt AS (nonce bytea, idempotency bytea, body bytea);

CREATE FUNCTION a2a.keep_receipt(actor a2a.actor, attempt a2a.attempt, answer text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_receipt (nonce, idempotency, body, agent_id, key_id, answer, expires_at)
    VALUES (
        attempt.nonce, attempt.idempotency, attempt.body, actor.id, actor.key_id,
        CASE WHEN attempt.idempotency IS NOT NULL THEN answer END,
        -- A timestamp passes for ten minutes in all; the rest allows for clocks that differ.
        clock_timestamp() + CASE WHEN attempt.idempotency IS NULL
                                 THEN interval '15 minutes' ELSE interval '24 hours' END
    );
END $$;

-- Looks for an earlier write with this nonce or idempotency key. All null if there is none.
CREATE FUNCTION a2a.find_receipt(
    actor a2a.actor, attempt a2a.attempt, OUT refusal text, OUT answer text, OUT key_id text
) LANGUAGE plpgsql AS $$
DECLARE
    earlier record;
BEGIN
    -- The nonce comes first: the idempotency header is not signed, and must not unlock a replay.
    IF EXISTS (SELECT FROM access_receipt WHERE nonce = attempt.nonce) THEN
        refusal := 'NONCE_REPLAY';
        RETURN;
    END IF;
    SELECT * INTO earlier FROM access_receipt WHERE idempotency = attempt.idempotency;
    IF NOT FOUND THEN
        RETURN;
    ELSIF earlier.expires_at <= clock_timestamp() THEN
        DELETE FROM access_receipt WHERE nonce = earlier.nonce;
    ELSIF earlier.body <> attempt.body THEN
        refusal := 'IDEMPOTENCY_MISMATCH';
    ELSE
        -- A repeat spends its nonce too, since its answer may hold a secret.
        PERFORM a2a.keep_receipt(actor, (attempt.nonce, NULL, attempt.body)::a2a.attempt, NULL);
        answer := earlier.answer;
        key_id := earlier.key_id;
    END IF;
END $$;

CREATE TYPE a2a.fingerprint AS (nonce bytea, idempotency bytea, body bytea);

-- A receipt is kept for 24 hours with an idempotency key. Otherwise it must outlast its signed
-- timestamp, which is valid for ten minutes in all. Five more allow for clock skew.
CREATE FUNCTION a2a.receipt_expiry(idempotency bytea) RETURNS timestamptz
    RETURN clock_timestamp()
         + CASE WHEN idempotency IS NULL THEN interval '15 minutes' ELSE interval '24 hours' END;

CREATE FUNCTION a2a.keep_receipt(actor a2a.actor, fingerprint a2a.fingerprint, answer text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_receipt (nonce, idempotency, body, agent_id, key_id, answer, expires_at)
    VALUES (
        fingerprint.nonce, fingerprint.idempotency, fingerprint.body, actor.id, actor.key_id,
        CASE WHEN fingerprint.idempotency IS NOT NULL THEN answer END,
        a2a.receipt_expiry(fingerprint.idempotency)
    );
END $$;

-- Does what `a2a.keep_receipt` does for each place in these arrays, in one statement.
CREATE FUNCTION a2a.keep_receipts(actors a2a.actor[], fingerprints a2a.fingerprint[], answers text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_receipt (nonce, idempotency, body, agent_id, key_id, answer, expires_at)
    SELECT nonce, idempotency, body, id, key_id, CASE WHEN idempotency IS NOT NULL THEN answer END,
           a2a.receipt_expiry(idempotency)
    FROM ROWS FROM (unnest(actors), unnest(fingerprints), unnest(answers))
         given (kind, name, id, address, request_id, key_id, nonce, idempotency, body, answer);
END $$;

CREATE FUNCTION a2a.keep_refused(actor a2a.actor, fingerprint a2a.fingerprint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('agent:' || actor.id);
BEGIN
    -- A write can be refused after it has committed, if making its answer fails.
    IF NOT EXISTS (SELECT FROM access_receipt WHERE nonce = fingerprint.nonce) THEN
        PERFORM a2a.keep_receipt(actor, fingerprint, NULL);
    END IF;
    previous := a2a.enter(previous);
END $$;

-- A fingerprint's body is one or more digests in a row, and only those that both have are compared.
-- Redaction erases the digests, and then the idempotency key alone identifies a repeat.
CREATE FUNCTION a2a.bodies_agree(one bytea, other bytea) RETURNS boolean IMMUTABLE
    RETURN substr(one, 1, length(other)) = substr(other, 1, length(one));

-- Looks for an earlier write with this nonce or idempotency key. Returns nulls if there is none.
CREATE FUNCTION a2a.find_receipt(
    actor a2a.actor, fingerprint a2a.fingerprint, OUT refusal text, OUT answer text, OUT key_id text
) LANGUAGE plpgsql AS $$
DECLARE
    earlier record;
BEGIN
    -- The nonce comes first: the idempotency header is not signed, and must not unlock a replay.
    IF EXISTS (SELECT FROM access_receipt WHERE nonce = fingerprint.nonce) THEN
        refusal := 'NONCE_REPLAY';
        RETURN;
    END IF;
    SELECT * INTO earlier FROM access_receipt WHERE idempotency = fingerprint.idempotency;
    IF NOT FOUND THEN
        RETURN;
    ELSIF earlier.expires_at <= clock_timestamp() THEN
        DELETE FROM access_receipt WHERE nonce = earlier.nonce;
    ELSIF NOT a2a.bodies_agree(earlier.body, fingerprint.body) THEN
        refusal := 'IDEMPOTENCY_MISMATCH';
    ELSE
        -- A repeat spends its nonce too, since its answer may hold a secret.
        PERFORM a2a.keep_receipt(actor, (fingerprint.nonce, NULL, '')::a2a.fingerprint, NULL);
        answer := earlier.answer;
        key_id := earlier.key_id;
    END IF;
END $$;

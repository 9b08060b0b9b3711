-- Disabling an operator gives up their queued alerts, and enabling them starts their alerts afresh.
-- Whoever queues an alert holds its webhook's lock, so none can slip past this.
CREATE FUNCTION a2a.restart_alerts() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
    hooks uuid[] := ARRAY(
        SELECT id FROM webhooks_webhook WHERE operator_id = NEW.id ORDER BY id FOR UPDATE
    );
BEGIN
    UPDATE webhooks_webhook SET alerts_since = clock_timestamp() WHERE id = ANY (hooks);
    UPDATE webhooks_delivery SET status = 'failed', next_attempt_at = NULL
    WHERE webhook_id = ANY (hooks) AND status = 'pending';
    previous := a2a.enter(previous);
    RETURN NULL;
END $$;

CREATE TRIGGER restarts_alerts AFTER UPDATE OF is_active ON access_operator
    FOR EACH ROW WHEN (OLD.is_active <> NEW.is_active) EXECUTE FUNCTION a2a.restart_alerts();

-- Queues a task's status for each of its push addresses, or for one. `contract` is the first of
-- the task's conversation, which A2A calls its context.
CREATE FUNCTION a2a.push(task uuid, contract uuid, state text, at timestamptz, only_to uuid)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    previous text := a2a.enter('system');
BEGIN
    INSERT INTO webhooks_delivery (
        id, webhook_id, event, contract_id, data, occurred_at, despite_freeze,
        status, next_attempt_at, created_at
    )
    SELECT gen_random_uuid(), hook.id, 'task.status', contract,
           jsonb_build_object('task_id', task, 'state', state), at,
           -- Under the kill switch a task changes only as its contract ends, which must be pushed.
           EXISTS (SELECT FROM access_killswitch),
           'pending', clock_timestamp(), clock_timestamp()
    FROM webhooks_webhook hook
    WHERE hook.task_id = task AND hook.is_active AND (only_to IS NULL OR hook.id = only_to);
    previous := a2a.enter(previous);
END $$;

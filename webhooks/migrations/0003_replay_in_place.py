from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

# Each webhook learns of its last attempt, which may be a test that failed.
LAST_ATTEMPTS = """
UPDATE webhooks_webhook hook SET
    recent_attempts = ARRAY[last.id],
    failing_since = CASE WHEN last.status_code BETWEEN 200 AND 299 THEN NULL
                         ELSE coalesce(hook.failing_since, last.at) END
FROM (
    SELECT DISTINCT ON (webhook_id) webhook_id, attempt.id, attempt.at, attempt.status_code
    FROM webhooks_attempt attempt JOIN webhooks_delivery delivery ON delivery.id = delivery_id
    ORDER BY webhook_id, attempt.id DESC
) last
WHERE hook.id = last.webhook_id
"""
# A webhook that is off gets a row for each event that it has skipped so far.
SKIPPED_EVENTS = """
INSERT INTO webhooks_delivery (
    id, webhook_id, agent_id, event, event_seq, contract_id, occurred_at, despite_freeze, status,
    created_at
)
SELECT gen_random_uuid(), hook.id, hook.agent_id, event.name, event.seq, event.contract_id,
       event.created_at, false, 'failed', event.created_at
FROM webhooks_webhook hook JOIN webhooks_event event USING (agent_id)
WHERE NOT hook.is_active AND event.created_at > coalesce((
      SELECT max(notice.created_at) FROM webhooks_event notice
      WHERE notice.agent_id = hook.agent_id AND notice.data->>'webhook_id' = hook.id::text
  ), hook.updated_at)
  AND event.data->>'webhook_id' IS DISTINCT FROM hook.id::text
  AND (starts_with(event.name, 'system.') OR hook.events && ARRAY[
      event.name, '*', split_part(event.name, '.', 1) || '.*',
      CASE WHEN starts_with(event.name, 'contract.') THEN 'contract_state' END
  ])
  AND NOT EXISTS (
      SELECT FROM webhooks_delivery WHERE webhook_id = hook.id AND event_seq = event.seq
  )
"""


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0002_set_by")]

    operations = [
        migrations.AddField(
            "webhook", "needs_new_secret", models.BooleanField(default=False, db_default=False)
        ),
        migrations.AddField(
            "webhook",
            "recent_attempts",
            ArrayField(models.BigIntegerField(), default=list, db_default=[]),
        ),
        migrations.AlterField("delivery", "data", models.JSONField(null=True)),
        migrations.AddField(
            "delivery",
            "attempts_before_replay",
            models.PositiveIntegerField(default=0, db_default=0),
        ),
        migrations.AddField("delivery", "leased_until", models.DateTimeField(null=True)),
        migrations.RunSQL([LAST_ATTEMPTS, SKIPPED_EVENTS], migrations.RunSQL.noop),
    ]

from django.db import migrations, models

# An alert that is already queued does not name the agents that it is about. So it is given up, and
# whatever still holds, and its operator may still see, is told anew.
QUEUED_ALERTS = """
WITH given_up AS (
    UPDATE webhooks_delivery SET status = 'failed', next_attempt_at = NULL
    WHERE event = 'alert' AND status = 'pending' RETURNING webhook_id
)
DELETE FROM oversight_announcement WHERE webhook_id IN (SELECT webhook_id FROM given_up)
"""
RETIRED_AGENTS_APPROVALS = """
UPDATE contracts_approval SET expires_at = now()
WHERE status = 'pending' AND expires_at > now()
  AND agent_id IN (SELECT id FROM access_agent WHERE status = 'retired')
"""


class Migration(migrations.Migration):
    dependencies = [("oversight", "0001_initial"), ("contracts", "0001_initial")]

    operations = [
        migrations.CreateModel(
            "Outage",
            [
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "store",
                    models.TextField(choices=[("postgresql", "PostgreSQL"), ("redis", "Redis")]),
                ),
                ("began_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("is_over", models.BooleanField(db_default=False)),
            ],
        ),
        migrations.RunSQL([QUEUED_ALERTS, RETIRED_AGENTS_APPROVALS], migrations.RunSQL.noop),
    ]

from django.db import migrations, models

# Only "Pause all" suspends several agents in one request. A pause of a single agent looks like any
# other suspension in the trail, so it is left to be resumed by itself.
_FROM_THE_TRAIL = """
UPDATE access_agent agent SET is_paused = true
FROM (
    SELECT DISTINCT ON (agent_id) agent_id, actor_id, request_id FROM audit_entry
    WHERE action = 'agent.suspended' ORDER BY agent_id, id DESC
) latest
WHERE agent.id = latest.agent_id AND agent.status = 'suspended' AND EXISTS (
    SELECT FROM audit_entry other
    WHERE other.action = 'agent.suspended' AND other.request_id = latest.request_id
      AND other.actor_id = latest.actor_id AND other.agent_id <> agent.id
)
"""


class Migration(migrations.Migration):
    dependencies = [("access", "0002_key_lineage")]

    operations = [
        migrations.AddField(
            "agent", "is_paused", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField("agent", "held_suspension", models.JSONField(null=True)),
        migrations.RunSQL(_FROM_THE_TRAIL, migrations.RunSQL.noop),
    ]

from django.db import migrations, models

# The trail has always recorded which key signed a rotation, and which one was replaced.
_FROM_THE_TRAIL = """
UPDATE access_key key SET made_by = entry.key_id, replaces = entry.details ->> 'replaces'
FROM audit_entry entry WHERE entry.action = 'key.rotated' AND entry.details ->> 'key' = key.id
"""


class Migration(migrations.Migration):
    dependencies = [("access", "0001_initial"), ("audit", "0001_initial")]

    operations = [
        migrations.AddField("key", "made_by", models.TextField(null=True)),
        migrations.AddField("key", "replaces", models.TextField(null=True)),
        migrations.RunSQL(_FROM_THE_TRAIL, migrations.RunSQL.noop),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0003_replay_in_place")]

    operations = [
        migrations.AddField("webhook", "alerts_since", models.DateTimeField(null=True)),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0003_paused_agents")]

    operations = [
        migrations.AddField("invitation", "new_team", models.TextField(null=True)),
    ]

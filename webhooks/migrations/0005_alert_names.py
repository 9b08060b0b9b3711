from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0004_alerts_since")]

    operations = [
        migrations.AddField("webhook", "name", models.TextField(null=True)),
    ]

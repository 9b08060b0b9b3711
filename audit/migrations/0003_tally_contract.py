from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_daily_counts")]

    operations = [
        migrations.AddField("tally", "contract_id", models.UUIDField(null=True)),
    ]

from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        migrations.AddField("tally", "stored", models.IntegerField(db_default=0)),
        migrations.RunSQL(
            [
                (
                    "UPDATE audit_tally SET stored = least(count, %s)",
                    [settings.A2A_REFUSALS_STORED_PER_MINUTE],
                )
            ],
            migrations.RunSQL.noop,
        ),
        migrations.CreateModel(
            "DailyCount",
            [
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "day", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("name", models.TextField()),
                ("count", models.IntegerField()),
            ],
        ),
    ]

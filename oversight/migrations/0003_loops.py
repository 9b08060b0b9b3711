from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("oversight", "0002_outages")]

    operations = [
        migrations.CreateModel(
            "Loop",
            [
                ("id", models.UUIDField(default=uuid4, primary_key=True, serialize=False)),
                ("agent_ids", ArrayField(models.UUIDField(), unique=True)),
                ("began_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("rounds", models.PositiveIntegerField()),
                ("settled_ids", ArrayField(models.UUIDField(), default=list)),
                ("dismissed_ids", ArrayField(models.UUIDField(), default=list)),
                ("cancelling_until", models.DateTimeField(null=True)),
                (
                    "cancelled_by",
                    models.ForeignKey(
                        "access.operator",
                        models.PROTECT,
                        related_name="+",
                        null=True,
                        db_index=False,
                    ),
                ),
                ("kept_task_ids", ArrayField(models.UUIDField(), default=list)),
            ],
        )
    ]

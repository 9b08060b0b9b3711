import django.contrib.postgres.indexes
import django.contrib.postgres.search
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("oversight", "0003_loops"), ("audit", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="SearchEntry",
            fields=[
                ("message_id", models.UUIDField(primary_key=True, serialize=False)),
                ("contract_id", models.UUIDField()),
                ("position", models.BigIntegerField()),
                ("lexemes", django.contrib.postgres.search.SearchVectorField()),
                ("long_text", models.TextField(null=True)),
                ("retry_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fields=["lexemes"], gin_pending_list_limit=128, name="messages_by_lexeme"
                    ),
                    models.Index(
                        fields=["retry_at"],
                        condition=models.Q(retry_at__isnull=False),
                        name="unread_long_texts",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="SearchProgress",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("after", models.BigIntegerField()),
                ("until", models.BigIntegerField()),
            ],
        ),
        # The worker indexes new messages from here on, and goes back from here through the others.
        migrations.RunSQL(
            "INSERT INTO oversight_searchprogress (id, after, until)"
            " SELECT true, coalesce(max(id), 0), coalesce(max(id), 0) FROM audit_entry"
        ),
    ]

import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Seal",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("statement", models.TextField()),
                ("kid", models.TextField()),
                ("signature", models.TextField()),
                ("listing", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("number", models.IntegerField(primary_key=True, serialize=False)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("encrypted_seed", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "minute",
                        "subject",
                        "code",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("minute", models.DateTimeField()),
                ("subject", models.TextField()),
                ("code", models.TextField()),
                ("agent_id", models.UUIDField(null=True)),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("action", models.TextField()),
                ("actor_kind", models.TextField()),
                ("actor_name", models.TextField()),
                ("actor_id", models.UUIDField(null=True)),
                ("key_id", models.TextField(null=True)),
                ("address", models.GenericIPAddressField(null=True)),
                ("request_id", models.TextField(null=True)),
                ("agent_id", models.UUIDField(null=True)),
                ("contract_id", models.UUIDField(null=True)),
                ("details", models.JSONField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["at"], name="audit_by_time"),
                    models.Index(fields=["agent_id", "at"], name="audit_by_agent"),
                    models.Index(fields=["contract_id", "at"], name="audit_by_contract"),
                    models.Index(fields=["actor_name", "at"], name="audit_by_actor"),
                    models.Index(fields=["address", "at"], name="audit_by_address"),
                    models.Index(fields=["request_id"], name="audit_by_request"),
                    models.Index(
                        condition=models.Q(("action", "message.sent"), _negated=True),
                        fields=["action", "at"],
                        name="audit_by_action",
                    ),
                    models.Index(
                        condition=models.Q(("action", "message.sent"), _negated=True),
                        fields=["contract_id", "id"],
                        name="audit_timeline",
                    ),
                ],
            },
        ),
    ]

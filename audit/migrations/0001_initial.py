from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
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
                    models.Index(fields=["agent_id", "id"], name="audit_by_agent"),
                    models.Index(fields=["contract_id", "id"], name="audit_by_contract"),
                    models.Index(
                        condition=models.Q(("action", "sign_in.refused")),
                        fields=["at"],
                        name="audit_sign_in_refusals",
                    ),
                ],
            },
        ),
    ]

import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0004_invited_team"),
        ("contracts", "0006_finding_contracts"),
        ("oversight", "0004_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("subject_id", models.UUIDField(db_index=True)),
                ("team_id", models.UUIDField(null=True)),
                ("version", models.DateTimeField()),
                ("dismissed_by", models.TextField()),
                ("dismissed_at", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("cause", models.TextField()),
                ("began_at", models.DateTimeField()),
                ("raised_at", models.DateTimeField(null=True)),
                ("times_back", models.IntegerField(db_default=0)),
                ("last_seen_at", models.DateTimeField(null=True)),
                ("refusals", models.BigIntegerField(db_default=0)),
                ("last_code", models.TextField(db_default="")),
                (
                    "refused_at",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(), db_default=[], size=None
                    ),
                ),
                ("full_limits", models.JSONField(db_default={})),
                ("reached_limits", models.JSONField(db_default={})),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IncidentContract",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "incident_id",
                        "contract_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("refusals", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
                ("turn", models.PositiveIntegerField()),
                (
                    "contract",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contracts.contract",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contracts",
                        to="oversight.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OpenCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "team_id",
                        "earlier_team_ids",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("team_id", models.UUIDField()),
                (
                    "earlier_team_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), size=None
                    ),
                ),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SpanTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "span",
                        "outcome",
                        "agent_id",
                        "other_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("span", models.TextField()),
                ("outcome", models.TextField()),
                ("agent_id", models.UUIDField()),
                ("other_id", models.UUIDField()),
                ("count", models.BigIntegerField()),
                ("sent", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="TeamCount",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("grain", models.TextField()),
                ("start", models.DateTimeField()),
                ("count", models.BigIntegerField()),
                ("team_id", models.UUIDField()),
                (
                    "earlier_team_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), size=None
                    ),
                ),
                ("outcome", models.TextField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="refusalcount",
            name="one_refusal_count",
        ),
        migrations.AddField(
            model_name="mark",
            name="limits_checked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="mark",
            name="totalled_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="refusalcount",
            name="contract_id",
            field=models.UUIDField(db_default=uuid.UUID("00000000-0000-0000-0000-000000000000")),
        ),
        migrations.AddConstraint(
            model_name="refusalcount",
            constraint=models.UniqueConstraint(
                fields=("grain", "start", "agent_id", "code", "contract_id"),
                name="one_refusal_count",
            ),
        ),
        migrations.AddIndex(
            model_name="spantotal",
            index=models.Index(fields=["span", "outcome", "count"], name="totals_by_size"),
        ),
        migrations.AddConstraint(
            model_name="teamcount",
            constraint=models.UniqueConstraint(
                fields=("team_id", "grain", "start", "outcome", "earlier_team_ids"),
                name="one_team_count",
            ),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(
                condition=models.Q(("raised_at__isnull", False)),
                fields=["kind"],
                name="raised_incidents",
            ),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(fields=("agent", "cause"), name="one_incident"),
        ),
    ]

import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Contract",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("title", models.TextField()),
                ("description", models.TextField(null=True)),
                (
                    "party_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), size=None
                    ),
                ),
                ("max_turns", models.PositiveIntegerField()),
                ("message_schema", models.TextField(null=True)),
                (
                    "schema_dialect",
                    models.TextField(
                        choices=[("descriptor", "Descriptor"), ("json-schema", "Json Schema")],
                        null=True,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("terms_hash", models.TextField()),
                ("implied_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("active", "Active"),
                            ("closed", "Closed"),
                            ("rejected", "Rejected"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                        ],
                        default="proposed",
                    ),
                ),
                ("current_turns", models.PositiveIntegerField(default=0)),
                ("chain_head", models.TextField()),
                ("close_reason", models.TextField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("updated_at", models.DateTimeField()),
                (
                    "proposer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("turn_number", models.PositiveIntegerField()),
                (
                    "message_type",
                    models.TextField(
                        choices=[
                            ("message", "Message"),
                            ("request", "Request"),
                            ("response", "Response"),
                            ("update", "Update"),
                            ("status", "Status"),
                        ]
                    ),
                ),
                ("content", models.TextField()),
                ("reply_to", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField()),
                ("salt", models.TextField()),
                ("content_digest", models.TextField()),
                ("hash", models.TextField()),
                ("task_id", models.UUIDField(null=True)),
                (
                    "task_state",
                    models.TextField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("working", "Working"),
                            ("input_required", "Input Required"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("rejected", "Rejected"),
                        ],
                        null=True,
                    ),
                ),
                ("envelope", models.TextField(null=True)),
                ("redacted_at", models.DateTimeField(null=True)),
                ("redacted_by", models.TextField(null=True)),
                ("redaction_reason", models.TextField(null=True)),
                (
                    "contract",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="messages",
                        to="contracts.contract",
                    ),
                ),
                (
                    "sender",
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
            name="Participant",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "role",
                    models.TextField(choices=[("proposer", "Proposer"), ("invitee", "Invitee")]),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("accepted", "Accepted"),
                            ("rejected", "Rejected"),
                        ]
                    ),
                ),
                ("answered_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
                (
                    "contract",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="participants",
                        to="contracts.contract",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("working", "Working"),
                            ("input_required", "Input Required"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("rejected", "Rejected"),
                        ]
                    ),
                ),
                ("first_turn", models.PositiveIntegerField()),
                ("last_turn", models.PositiveIntegerField()),
                ("end_reason", models.TextField(null=True)),
                ("updated_at", models.DateTimeField()),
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
                (
                    "caller",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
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
            ],
        ),
        migrations.CreateModel(
            name="HeldRequest",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("content", models.TextField()),
                ("envelope", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("key_id", models.TextField(null=True)),
                ("address", models.GenericIPAddressField(null=True)),
                ("request_id", models.TextField(null=True)),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="contracts.contract",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contracts.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("action", models.TextField()),
                ("details", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("denied", "Denied"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                    ),
                ),
                ("reviewed_by", models.TextField(null=True)),
                ("reviewed_at", models.DateTimeField(null=True)),
                ("comment", models.TextField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.agent",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["agent", "created_at"], name="approvals_by_agent"),
                    models.Index(
                        condition=models.Q(("status", "pending")),
                        fields=["expires_at"],
                        name="pending_approvals",
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="contract",
            index=models.Index(
                condition=models.Q(("status__in", ["proposed", "active"])),
                fields=["expires_at"],
                name="open_by_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="contract",
            index=models.Index(fields=["created_at"], name="contracts_by_age"),
        ),
        migrations.AddIndex(
            model_name="contract",
            index=models.Index(fields=["status", "created_at"], name="contracts_by_status"),
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(("current_turns__lte", models.F("max_turns"))),
                name="within_its_turns",
            ),
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(("closed_at__lte", models.F("expires_at"))),
                name="ends_by_its_deadline",
            ),
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status__in", ["proposed", "active"]), ("closed_at", None)),
                    models.Q(
                        models.Q(("status__in", ["proposed", "active"]), _negated=True),
                        ("closed_at__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="has_an_end_once_ended",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("contract", "turn_number"), name="one_message_a_turn"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("redacted_at", None),
                    models.Q(("content", "{}"), ("salt", "")),
                    _connector="OR",
                ),
                name="erased_once_redacted",
            ),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(fields=["agent", "id"], name="participants_by_agent"),
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.UniqueConstraint(fields=("contract", "agent"), name="one_seat_each"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("state__in", ["submitted", "working", "input_required"])),
                fields=["agent", "contract"],
                name="open_tasks",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["agent", "caller", "updated_at"], name="tasks_by_change"),
        ),
    ]

import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.TextField(unique=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("active", "Active"),
                            ("suspended", "Suspended"),
                            ("retired", "Retired"),
                        ],
                        default="active",
                    ),
                ),
                ("is_admin", models.BooleanField(default=False)),
                ("suspended_by", models.TextField(null=True)),
                ("suspension_reason", models.TextField(null=True)),
                ("is_held_by_admin", models.BooleanField(db_default=False, default=False)),
                ("display_name", models.TextField()),
                ("owner", models.TextField()),
                ("description", models.TextField(null=True)),
                (
                    "capabilities",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "protocols",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "accept_from",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                (
                    "block",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("hide_card", models.BooleanField(null=True)),
                ("max_contracts", models.PositiveIntegerField(null=True)),
                ("requests_per_minute", models.PositiveIntegerField(null=True)),
                ("proposals_per_hour", models.PositiveIntegerField(null=True)),
                ("messages_per_hour", models.PositiveIntegerField(null=True)),
                ("chosen_max_contracts", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="EncryptionKey",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("fingerprint", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Operator",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.TextField(unique=True)),
                ("password", models.TextField()),
                ("is_admin", models.BooleanField(default=False)),
                ("is_active", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("encrypted_totp_secret", models.TextField(null=True)),
                ("has_totp", models.BooleanField(db_default=False, default=False)),
                ("totp_sign_in_id", models.UUIDField(null=True)),
                (
                    "wrong_codes_at",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(), db_default=[], default=list, size=None
                    ),
                ),
                ("last_totp_step", models.BigIntegerField(db_default=0, default=0)),
                (
                    "recovery_hashes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SetupLink",
            fields=[
                ("token_hash", models.TextField(primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.TextField(unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("encrypted_secret", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                ("last_address", models.GenericIPAddressField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="keys",
                        to="access.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KillSwitch",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("activated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("activated_by", models.TextField()),
                ("reason", models.TextField()),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", True)), name="one_kill_switch")
                ],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "operator_id",
                        "team_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "operator",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="access.operator",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="access.team"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SignIn",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("token_hash", models.TextField(unique=True)),
                (
                    "stage",
                    models.TextField(
                        choices=[
                            ("link", "Link"),
                            ("awaits_code", "Awaits Code"),
                            ("complete", "Complete"),
                        ]
                    ),
                ),
                ("address", models.GenericIPAddressField(null=True)),
                ("browser", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "operator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="access.operator"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="operator",
            name="teams",
            field=models.ManyToManyField(
                related_name="operators", through="access.Membership", to="access.team"
            ),
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("token_hash", models.TextField(unique=True)),
                ("note", models.TextField()),
                ("is_admin", models.BooleanField()),
                ("expires_at", models.DateTimeField()),
                (
                    "issued_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="access.operator"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="access.team"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="agents", to="access.team"
            ),
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "agent_id",
                        "meter",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("meter", models.TextField()),
                ("number", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="access.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JoinLink",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="access.agent",
                    ),
                ),
                ("token_hash", models.TextField(unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "issued_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="access.operator"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("token_hash", models.TextField(unique=True)),
                ("label", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                ("last_address", models.GenericIPAddressField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to="access.agent",
                    ),
                ),
                (
                    "made_by_key",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="access.key"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("nonce", models.BinaryField(primary_key=True, serialize=False)),
                ("idempotency", models.BinaryField(null=True)),
                ("body", models.BinaryField()),
                ("key_id", models.TextField()),
                ("answer", models.TextField(null=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="access.agent",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("idempotency__isnull", False)),
                        fields=("idempotency",),
                        name="one_write_for_an_idempotency_key",
                    )
                ],
            },
        ),
    ]

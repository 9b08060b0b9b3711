import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_key_lineage"),
        ("contracts", "0003_tasks_for_every_door"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("message_id", models.UUIDField(db_index=True, null=True)),
                ("sha256", models.TextField()),
                ("is_redacted", models.BooleanField(db_default=False)),
            ],
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("sha256", models.TextField()),
                ("size", models.PositiveBigIntegerField()),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("receiving", "Receiving"),
                            ("stored", "Stored"),
                            ("removed", "Removed"),
                        ],
                        default="receiving",
                    ),
                ),
                ("kept_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="contract",
            name="file_bytes",
            field=models.PositiveBigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="contract",
            name="format_version",
            field=models.PositiveSmallIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="contract",
            name="max_file_bytes",
            field=models.PositiveBigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="heldrequest",
            name="extras",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="heldrequest",
            name="files",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="extras",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="files",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="finer_state",
            field=models.TextField(null=True),
        ),
        migrations.AddConstraint(
            model_name="contract",
            constraint=models.CheckConstraint(
                condition=models.Q(("file_bytes__lte", models.F("max_file_bytes"))),
                name="within_its_file_bytes",
            ),
        ),
        migrations.AddField(
            model_name="attachment",
            name="contract",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="contracts.contract",
            ),
        ),
        migrations.AddField(
            model_name="file",
            name="agent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="access.agent",
            ),
        ),
        migrations.AddField(
            model_name="attachment",
            name="file",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="contracts.file",
            ),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(fields=["agent", "sha256"], name="files_by_digest"),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(fields=["agent", "created_at"], name="files_by_agent"),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(
                condition=models.Q(("kept_until__isnull", False)),
                fields=["kept_until"],
                name="files_to_sweep",
            ),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(fields=["sha256", "contract"], name="attachments_by_digest"),
        ),
    ]

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

from contracts.models import Money

# Each stored contract starts a conversation, and each stored task a job with the default budget.
CONVERSATIONS = "UPDATE contracts_contract SET conversation_id = id"
TASKS = """
UPDATE contracts_task task SET conversation_id = contract_id, job_id = job.id, lineage = ARRAY[job.id]
FROM (SELECT id AS task_id, gen_random_uuid() AS id FROM contracts_task) job
WHERE job.task_id = task.id
"""
JOBS = """
INSERT INTO contracts_job (id, first_task_id, caller_id, created_at, expires_at, max_tasks, max_depth)
SELECT job_id, id, caller_id, created_at, expires_at, 100, 8 FROM contracts_task
"""
# A table cannot be altered while the checks of its changed rows are still deferred.
CHECKS = "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"
PARTS = [
    ("max_tasks", "Max Tasks"),
    ("max_depth", "Max Depth"),
    ("max_tokens", "Max Tokens"),
    ("max_cost", "Max Cost"),
]
IS_SUCCESSOR = models.Q(continues_id__isnull=False)


def unchecked(to: str, *, null: bool = False) -> "models.ForeignKey[Any, Any]":
    return models.ForeignKey(
        to, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False, null=null
    )


FIELDS: dict[str, dict[str, "models.Field[Any, Any]"]] = {
    "contract": {
        "ends_with_task_id": models.UUIDField(null=True),
        "continues_id": models.UUIDField(null=True),
        "conversation_id": models.UUIDField(null=True),
    },
    "task": {
        "conversation_id": models.UUIDField(null=True),
        "job": unchecked("contracts.job", null=True),
        "parent_id": models.UUIDField(null=True),
        "parent_caller_id": models.UUIDField(null=True),
        "depth": models.PositiveIntegerField(db_default=1),
        "lineage": ArrayField(models.UUIDField(), null=True),
        "tokens": models.PositiveBigIntegerField(null=True),
        "cost": Money(null=True),
    },
}
INDEXES = {
    "contract": [
        models.Index(
            fields=["conversation_id", "created_at"], condition=IS_SUCCESSOR, name="successors"
        )
    ],
    "task": [models.Index(fields=["job"], name="tasks_by_job")],
    "job": [
        models.Index(fields=["created_at"], name="jobs_by_age"),
        models.Index(
            fields=["created_at"], condition=models.Q(task_count__gt=1), name="jobs_that_delegate"
        ),
        models.Index(
            fields=["spent_at"], condition=models.Q(spent_at__isnull=False), name="spent_jobs"
        ),
    ],
    "cancellation": [
        models.Index(
            fields=["job"], condition=models.Q(is_finished=False), name="unfinished_cancellations"
        )
    ],
}


class Migration(migrations.Migration):
    dependencies = [("contracts", "0004_files")]

    operations = [
        migrations.CreateModel(
            "Job",
            [
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("first_task_id", models.UUIDField()),
                ("caller", unchecked("access.agent")),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("max_tasks", models.PositiveIntegerField()),
                ("max_depth", models.PositiveIntegerField()),
                ("max_tokens", models.PositiveBigIntegerField(null=True)),
                ("max_cost", Money(null=True)),
                ("task_count", models.PositiveIntegerField(db_default=1)),
                ("tokens", models.PositiveBigIntegerField(null=True)),
                ("cost", Money(null=True)),
                ("spent", models.TextField(choices=PARTS, null=True)),
                ("spent_at", models.DateTimeField(null=True)),
                ("spent_task_id", models.UUIDField(null=True)),
                ("stopped_at", models.DateTimeField(null=True)),
                ("stopped_by", models.TextField(null=True)),
                ("stop_reason", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            "Cancellation",
            [
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("job", unchecked("contracts.job")),
                ("reason", models.TextField()),
                ("is_finished", models.BooleanField(db_default=False)),
            ],
        ),
        *(
            migrations.AddField(model, name, field)
            for model, fields in FIELDS.items()
            for name, field in fields.items()
        ),
        migrations.RunSQL([CONVERSATIONS, TASKS, JOBS, CHECKS], migrations.RunSQL.noop),
        migrations.AlterField("contract", "conversation_id", models.UUIDField()),
        migrations.AlterField("task", "conversation_id", models.UUIDField()),
        migrations.AlterField("task", "job", unchecked("contracts.job")),
        migrations.AlterField("task", "lineage", ArrayField(models.UUIDField())),
        *(
            migrations.AddIndex(model, each)
            for model, indexes in INDEXES.items()
            for each in indexes
        ),
        migrations.AddConstraint(
            "contract",
            models.UniqueConstraint(
                fields=["continues_id"],
                condition=IS_SUCCESSOR & models.Q(status__in=["proposed", "active", "closed"]),
                name="one_successor",
            ),
        ),
        migrations.AddConstraint(
            "job",
            models.CheckConstraint(
                condition=models.Q(task_count__lte=models.F("max_tasks")), name="within_its_tasks"
            ),
        ),
    ]

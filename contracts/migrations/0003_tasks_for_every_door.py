from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from django.db.models.functions import Least

OPEN_TASK = models.Q(state__in=["submitted", "working", "input_required"])

# Stored tasks all came from the bridge. A question settled the requests before it, and no other
# reply left a task open. A task whose request was redacted falls due, so that the sweep fails it.
TASKS = """
UPDATE contracts_task task SET (request_turn, settled_turn, expires_at) = (
    SELECT coalesce(max(turn_number) FILTER (WHERE envelope IS NOT NULL), 0),
           coalesce(max(turn_number) FILTER (WHERE task_state = 'input_required'), 0),
           least(
               (SELECT expires_at FROM contracts_contract WHERE id = task.contract_id),
               min(redacted_at) FILTER (WHERE envelope IS NOT NULL)
           )
    FROM contracts_message
    WHERE contract_id = task.contract_id AND task_id = task.id
      AND turn_number BETWEEN task.first_turn AND task.last_turn
)
"""
POSTED = """
UPDATE contracts_task task SET
    settled_turn = least(settled_turn, request_turn - 1),
    unanswered = (
        SELECT count(*) FROM contracts_message
        WHERE contract_id = task.contract_id AND task_id = task.id AND envelope IS NOT NULL
          AND turn_number > least(task.settled_turn, task.request_turn - 1)
    )
WHERE state = 'working'
"""
HELD = """
UPDATE contracts_task task SET unanswered = (
    SELECT count(*) FROM contracts_heldrequest
    WHERE contract_id = task.contract_id AND task_id = task.id
) WHERE state = 'submitted'
"""
KEPT_TURNS = """
UPDATE contracts_contract contract SET kept_turns = kept.turns FROM (
    SELECT contract_id, sum(
        CASE state WHEN 'submitted' THEN 2 * unanswered WHEN 'working' THEN unanswered ELSE 2 END
    ) AS turns
    FROM contracts_task WHERE state IN ('submitted', 'working', 'input_required')
    GROUP BY contract_id
) kept WHERE kept.contract_id = contract.id
"""
VIA = "UPDATE contracts_heldrequest SET via = 'bridge'"

FIELDS: dict[str, dict[str, "models.Field[Any, Any]"]] = {
    "contract": {
        "kept_turns": models.PositiveIntegerField(db_default=0, default=0),
        "sole_task_id": models.UUIDField(null=True),
    },
    "heldrequest": {"via": models.TextField(null=True)},
    "task": {
        "expires_at": models.DateTimeField(null=True),
        "version": models.PositiveIntegerField(db_default=1),
        "request_turn": models.PositiveIntegerField(db_default=0),
        "settled_turn": models.PositiveIntegerField(db_default=0),
        "unanswered": models.PositiveIntegerField(db_default=0),
        "awaits_owner": models.BooleanField(db_default=False, default=False),
        "is_metadata_withheld": models.BooleanField(db_default=False, default=False),
        "claim": models.UUIDField(null=True),
        "claim_turn": models.PositiveIntegerField(null=True),
        "claim_key_id": models.TextField(null=True),
        "claimed_at": models.DateTimeField(null=True),
        "lease_expires_at": models.DateTimeField(null=True),
        "lapses": models.PositiveIntegerField(db_default=0),
        "max_lapses": models.PositiveIntegerField(null=True),
        "progress_text": models.TextField(null=True),
        "progress_fraction": models.FloatField(null=True),
        "progress_at": models.DateTimeField(null=True),
    },
    "approval": {
        "kind": models.TextField(
            choices=[("approval", "Approval"), ("question", "Question")],
            db_default="approval",
            default="approval",
        ),
        "options": ArrayField(models.TextField(), db_default=[], default=list),
        "answer": models.TextField(null=True),
        "claim": models.UUIDField(null=True),
        "task": models.ForeignKey(
            "contracts.task", models.PROTECT, related_name="+", null=True, db_index=False
        ),
    },
}
TASK_INDEXES = [
    models.Index(
        Least("expires_at", "lease_expires_at"), condition=OPEN_TASK, name="open_tasks_by_deadline"
    ),
    models.Index(fields=["caller", "agent", "updated_at"], name="tasks_by_caller"),
    models.Index(fields=["agent", "created_at"], name="tasks_by_agent"),
    models.Index(fields=["contract", "updated_at"], condition=~OPEN_TASK, name="ended_tasks"),
]


class Migration(migrations.Migration):
    dependencies = [("contracts", "0002_close_cause")]

    operations = [
        migrations.RemoveIndex("task", "tasks_by_change"),
        *(
            migrations.AddField(model, name, field)
            for model, fields in FIELDS.items()
            for name, field in fields.items()
        ),
        migrations.RunSQL([TASKS, POSTED, HELD, KEPT_TURNS, VIA], migrations.RunSQL.noop),
        migrations.AlterField("task", "expires_at", models.DateTimeField()),
        *(migrations.AddIndex("task", index) for index in TASK_INDEXES),
        migrations.AddIndex(
            "approval",
            models.Index(
                fields=["task"], condition=models.Q(task__isnull=False), name="approvals_by_task"
            ),
        ),
    ]

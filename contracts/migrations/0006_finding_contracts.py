from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import migrations, models

from core import folding

BATCH = 2000


def fill_search_text(_apps: Any, editor: Any) -> None:
    with editor.connection.cursor() as cursor:
        after = None
        while True:
            cursor.execute(
                """
                SELECT id, title || ' ' || array_to_string(
                    ARRAY(SELECT name FROM access_agent WHERE id = ANY (party_ids)), ' '
                )
                FROM contracts_contract WHERE %s::uuid IS NULL OR id > %s ORDER BY id LIMIT %s
                """,
                [after, after, BATCH],
            )
            if not (rows := cursor.fetchall()):
                return
            cursor.execute(
                "UPDATE contracts_contract contract SET search_text = new.words"
                " FROM unnest(%s::uuid[], %s::text[]) new (id, words) WHERE contract.id = new.id",
                [[id for id, _ in rows], [folding.phrase(text) for _, text in rows]],
            )
            editor.connection.check_constraints()
            after = rows[-1][0]


class Migration(migrations.Migration):
    dependencies = [("contracts", "0005_jobs")]

    operations = [
        migrations.RemoveIndex("contract", "contracts_by_age"),
        migrations.RemoveIndex("contract", "contracts_by_status"),
        migrations.AddField("contract", "search_text", models.TextField(db_default="")),
        migrations.RunPython(fill_search_text),
        migrations.AddField(
            "contract",
            "updated_about",
            models.GeneratedField(
                expression=models.Func(
                    models.Value(timedelta(minutes=1)),
                    "updated_at",
                    models.Value(datetime.fromtimestamp(0, UTC)),
                    function="date_bin",
                    output_field=models.DateTimeField(),
                ),
                output_field=models.DateTimeField(),
                db_persist=True,
                null=True,
            ),
        ),
        migrations.AddIndex(
            "contract", models.Index(fields=["updated_about"], name="contracts_by_activity")
        ),
        migrations.AddIndex(
            "contract", models.Index(fields=["status", "updated_about"], name="contracts_by_status")
        ),
    ]

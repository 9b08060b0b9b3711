"""A later release, for tests of upgrading: this one, with more migrations."""

import shutil

from django.conf import settings
from django.db.migrations.loader import MigrationLoader

MIGRATION = """
from django.db import migrations, models

def touch_participants(apps, editor):
    # Through the default connection, and twice, which leaves deferred checks of foreign keys.
    for _ in range(2):
        apps.get_model("contracts", "Participant").objects.update(role=models.F("role"))

def replace_trail(apps, editor):
    editor.execute("CREATE TEMPORARY TABLE kept ON COMMIT DROP AS TABLE audit_entry")
    editor.delete_model(apps.get_model("audit", "Entry"))
    editor.create_model(apps.get_model("audit", "Entry"))
    editor.execute("INSERT INTO audit_entry TABLE kept")
    editor.execute("SELECT setval('audit_entry_id_seq', max(id)) FROM kept")

class Migration(migrations.Migration):
    dependencies = {last!r}
    operations = [{operation}]
"""
# Each is a migration of its own. The rules of this release stand in the way of most of them.
STEPS = [
    ("contracts", "migrations.RunPython(touch_participants)"),
    ("contracts", "migrations.RunSQL('ALTER TABLE contracts_participant ADD later bigint')"),
    ("contracts", "migrations.AlterField('contract', 'status', models.CharField(max_length=20))"),
    ("audit", "migrations.RunPython(replace_trail)"),
    ("webhooks", "migrations.RunSQL('ALTER TABLE webhooks_feed ADD later bigint')"),
    ("webhooks", "migrations.RunSQL('UPDATE webhooks_feed SET later = last_seq')"),
]


def later_release(folder, last_statement=None):
    """The environment in which `a2a-server` is that release."""
    ending = [("webhooks", f"migrations.RunSQL({last_statement!r})")] if last_statement else []
    last = MigrationLoader(None).graph.leaf_nodes()
    for number, (app, operation) in enumerate([*STEPS, *ending], 9000):
        if not (folder / app).exists():
            shutil.copytree(settings.BASE_DIR / app, folder / app)
        text = MIGRATION.format(last=last, operation=operation)
        (folder / app / f"migrations/{number}_later.py").write_text(text)
        last = [*last, (app, f"{number}_later")]
    return {"PYTHONPATH": str(folder)}

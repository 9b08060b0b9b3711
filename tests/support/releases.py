"""A later release, for tests of upgrading: this one, with one more migration."""

import shutil

from django.conf import settings
from django.db.migrations.loader import MigrationLoader

MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = {last!r}
    operations = [
        migrations.RunSQL("ALTER TABLE webhooks_feed ADD later bigint"),
        migrations.RunSQL("UPDATE webhooks_feed SET later = last_seq"),
    ]
"""


def later_release(folder):
    """The environment in which `a2a-server` is that release."""
    shutil.copytree(settings.BASE_DIR / "webhooks", folder / "webhooks")
    last = MigrationLoader(None).graph.leaf_nodes("webhooks")
    (folder / "webhooks/migrations/9999_later.py").write_text(MIGRATION.format(last=last))
    return {"PYTHONPATH": str(folder)}

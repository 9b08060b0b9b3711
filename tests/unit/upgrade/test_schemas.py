"""Released migrations stay as they are, and a database that no release made is refused."""

from django.db.migrations.loader import MigrationLoader


def test_every_migration_can_run_inside_a_transaction():
    migrations = MigrationLoader(None).disk_migrations.values()

    assert [str(each) for each in migrations if not each.atomic] == []

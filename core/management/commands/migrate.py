from typing import Any

from django.core.management.base import CommandParser
from django.core.management.commands import migrate
from django.db import connections

from core import pooling, rules


class Command(migrate.Command):
    help = "Migrates as the role that owns the tables, then installs policies and functions."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.set_defaults(database=rules.OWNER)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        owner = connections[rules.OWNER]
        try:
            pooling.require_own_session()
            with owner.cursor() as cursor:
                # Nodes that start together take turns.
                cursor.execute("SELECT pg_advisory_lock(%s, %s)", rules.MIGRATION_LOCK)
                # Forced policies bind the owner too, and a data migration must see every row.
                cursor.execute("SELECT set_config('a2a.scope', 'system', false)")
            rules.refuse_newer_schema()
            super().handle(*args, **{**options, "database": rules.OWNER})
            if not options["app_label"]:
                rules.install()
        finally:
            owner.close()

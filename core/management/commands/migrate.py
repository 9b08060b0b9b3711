from typing import Any

from django.core.management.base import CommandParser
from django.core.management.commands import migrate
from django.db import DatabaseError

from core.refusals import SetupError
from core.schema import inspection, migrating, rules


class Command(migrate.Command):
    help = "Migrates as the role that owns the tables, and renews the rules, in one transaction."
    _running: object = None  # This is the migration that is being applied.

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.set_defaults(database=rules.OWNER)

    def handle(self, *args: Any, **options: Any) -> None:
        options["database"] = rules.OWNER
        if options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        server_role, was_current = rules.server_role(), rules.are_current()
        with migrating.migration_lock():
            inspection.require_known(rules.OWNER)
            unapplied = inspection.known_migrations() - inspection.applied_migrations(rules.OWNER)
            if was_current and not unapplied and not options["migration_name"]:
                super().handle(*args, **options)  # Django only reports that there is nothing to do.
                return
            with migrating.without_rules(server_role):
                self._apply(*args, **options)

    def _apply(self, *args: Any, **options: Any) -> None:
        try:
            super().handle(*args, **options)
        except DatabaseError as error:
            if self._running is None:
                raise
            cause = str(error).partition("\n")[0]
            raise SetupError(
                f"The migration {self._running} failed: {cause}. Nothing was changed."
            ) from None

    def migration_progress_callback(
        self, action: str, migration: Any = None, fake: bool = False
    ) -> None:
        if action == "unapply_start":
            raise SetupError(
                f"{migration} cannot be taken back, since the rules fit only the newest tables. "
                "Nothing was changed. To go back, restore a backup."
            )
        self._running = migration
        migrating.after_step(action)
        super().migration_progress_callback(action, migration, fake)

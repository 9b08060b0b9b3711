"""Having the database to oneself, for the commands that cannot run beside the server."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connections

from a2a import environment
from a2a.server import faults
from a2a.server.embedded import stores
from a2a.server.embedded.children import Children
from a2a.server.up import stopped_by_signals
from core.refusals import SetupError
from core.schema import owner, rules
from oversight import disk

LINGER_SECONDS = 2  # for the connections of a server that has only just stopped


@contextmanager
def database_alone(first_keys: Sequence[str] = ()) -> Iterator[None]:
    """Runs the embedded database meanwhile. A new data folder gets `first_keys` as its own."""
    folder = settings.A2A_DATA_FOLDER
    with stopped_by_signals(), ExitStack() as stack:
        # With its database and keys in the environment, a node may have no place to write.
        if settings.EMBEDDED_POSTGRESQL or not environment.text("A2A_ENCRYPTION_KEYS"):
            stack.enter_context(folder.claimed())
            children = stack.enter_context(Children(folder))
            if not folder.secrets():
                _set_up(first_keys)
            if settings.EMBEDDED_POSTGRESQL:
                stores.start_postgresql(folder, children)
        try:
            _refuse_company()
            yield
        except (OperationalError, InterfaceError) as error:
            if not settings.EMBEDDED_POSTGRESQL:
                raise
            free = disk.free_megabytes_if_low()
            hint = f"See {folder.logs}/postgresql.log" if free is None else disk.describe(free)
            raise SetupError(f"PostgreSQL failed: {faults.cause(error)}. {hint}") from None
        finally:
            connections.close_all()


def _set_up(first_keys: Sequence[str]) -> None:
    """The settings were read before the folder had any secrets, so they are told of them."""
    folder = settings.A2A_DATA_FOLDER
    folder.make_secrets()
    if not settings.A2A_ENCRYPTION_KEYS:  # those from the environment are never written down
        folder.keep_secrets(encryption_keys=",".join(first_keys))
        settings.A2A_ENCRYPTION_KEYS = list(first_keys)
    kept = folder.secrets()
    if settings.EMBEDDED_POSTGRESQL:
        for alias, role in [(DEFAULT_DB_ALIAS, "server"), (rules.OWNER, "owner")]:
            connections[alias].settings_dict["PASSWORD"] = kept[f"{role}_password"]


def _refuse_company() -> None:
    connections.close_all()
    owner.require_own_session()
    deadline = time.monotonic() + LINGER_SECONDS
    with connections[rules.OWNER].cursor() as cursor:
        while True:
            cursor.execute(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                " AND application_name = current_setting('application_name')"
                " AND pid <> pg_backend_pid()"
            )
            if not (others := cursor.fetchone()[0]):
                return
            if time.monotonic() > deadline:
                raise SetupError(
                    f"A2A Comms has {others} other connections to this database, so nothing "
                    "was changed. Stop every node first, and restart any PgBouncer."
                )
            time.sleep(0.1)

"""Exclusive use of the database, for the commands that cannot run beside the server."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connections

from a2a import environment
from a2a.server import errors
from a2a.server.embedded import stores
from a2a.server.embedded.supervisor import Supervisor, wait_for
from a2a.server.up import stopped_by_signals
from core.refusals import SetupError
from core.schema import inspection, owner, rules
from oversight import disk

LINGER_SECONDS = 2  # The connections of a server that has just stopped get this long to close.
_OTHER_CONNECTIONS = """
    SELECT pid FROM pg_stat_activity WHERE datname = current_database()
    AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()
"""


@contextmanager
def exclusive_database(first_keys: Sequence[str] = ()) -> Iterator[None]:
    """Run the embedded database, if there is one, and refuse while any node is connected.

    A new data folder gets `first_keys` as its encryption keys.
    """
    folder = settings.A2A_DATA_FOLDER
    with stopped_by_signals(), ExitStack() as stack:
        # If the environment has the database and keys, the data folder may not be writable.
        if settings.EMBEDDED_POSTGRESQL or not environment.text("A2A_ENCRYPTION_KEYS"):
            stack.enter_context(folder.claimed())
            supervisor = stack.enter_context(Supervisor(folder))
            if not folder.secrets():
                _set_up(first_keys)
            if settings.EMBEDDED_POSTGRESQL:
                stores.start_postgresql(folder, supervisor)
        try:
            _refuse_other_connections()
            yield
        except (OperationalError, InterfaceError) as error:
            if not settings.EMBEDDED_POSTGRESQL:
                raise
            free = disk.free_megabytes_if_low()
            hint = f"See {folder.logs}/postgresql.log" if free is None else disk.describe(free)
            raise SetupError(f"PostgreSQL failed: {errors.cause(error)}. {hint}") from None
        finally:
            connections.close_all()


def _set_up(first_keys: Sequence[str]) -> None:
    """Create the folder's secrets, and add them to the settings, which were read without them."""
    folder = settings.A2A_DATA_FOLDER
    folder.make_secrets()
    if not settings.A2A_ENCRYPTION_KEYS:  # Keys from the environment are never written to disk.
        folder.keep_secrets(encryption_keys=",".join(first_keys))
        settings.A2A_ENCRYPTION_KEYS = list(first_keys)
    if not settings.A2A_FILES_URL:
        settings.A2A_FILES_FOLDER = folder.files
    kept = folder.secrets()
    if settings.EMBEDDED_POSTGRESQL:
        for alias, role in [(DEFAULT_DB_ALIAS, "server"), (rules.OWNER, "owner")]:
            connections[alias].settings_dict["PASSWORD"] = kept[f"{role}_password"]


def _refuse_other_connections() -> None:
    connections.close_all()
    owner.require_own_session()

    def others() -> list[int]:
        return inspection.first_column(connections[rules.OWNER], _OTHER_CONNECTIONS)

    if not wait_for(lambda: not others(), LINGER_SECONDS) and (left := others()):
        raise SetupError(
            f"A2A Comms has {len(left)} other connections to this database, so nothing "
            "was changed. Stop every node first, and restart any PgBouncer."
        )

"""Direct access to the PostgreSQL and the Redis of a data folder, which only a test has."""

from contextlib import suppress
from functools import cached_property

import psycopg
import redis
from psycopg.rows import dict_row

from a2a.server.data_folder import DataFolder


class Stores:
    """A subclass sets `folder` to the data folder's path, and runs the stores."""

    @cached_property
    def _idle_connections(self):
        return []

    def disconnect(self):
        while self._idle_connections:
            self._idle_connections.pop().close()

    @property
    def data(self):
        return DataFolder(self.folder.resolve())

    def connect(self, role, **options):
        return psycopg.connect(
            self.data.database_url(role), autocommit=True, row_factory=dict_row, **options
        )

    def sql(self, query, *parameters):
        """Run a statement as the superuser."""
        connection = self._as_new_connection()
        try:
            cursor = connection.execute(query, parameters or None)
            rows = cursor.fetchall() if cursor.description else []
        except BaseException:
            connection.close()
            raise
        self._idle_connections.append(connection)
        return rows

    def _as_new_connection(self):
        """Connecting costs many times what a test's statement does."""
        with suppress(IndexError):
            connection = self._idle_connections.pop()
            try:
                connection.execute("DISCARD ALL")
                return connection
            except psycopg.Error:  # the database was restarted
                connection.close()
        return self.connect("superuser", prepare_threshold=None)

    def column(self, query, *parameters):
        return [next(iter(row.values())) for row in self.sql(query, *parameters)]

    @property
    def redis(self):
        return redis.Redis.from_url(self.data.redis_url)

    def audit(self, column, value):
        return self.sql(f"SELECT * FROM audit_entry WHERE {column} = %s ORDER BY id", value)

    def actions(self, contract):
        return [entry["action"] for entry in self.audit("contract_id", contract)]

    def events(self, agent):
        return self.sql("SELECT * FROM webhooks_event WHERE agent_id = %s ORDER BY seq", agent.id)

    def event_names(self, agent):
        return [event["name"] for event in self.events(agent)]

    def make_overdue(self, contract):
        self.sql(
            "UPDATE contracts_contract SET expires_at = clock_timestamp() WHERE id = %s", contract
        )
        self.sql(
            "UPDATE contracts_task SET expires_at = clock_timestamp() WHERE contract_id = %s",
            contract,
        )

    def waiting_for_locks(self):
        return self.column("SELECT count(*) FROM pg_locks WHERE NOT granted")[0]

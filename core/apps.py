from django.apps import AppConfig
from django.core.signals import request_started
from django.db.backends.signals import connection_created

from core import connections


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        connection_created.connect(connections.check_new_connection)
        request_started.connect(connections.drop_dead_connection)

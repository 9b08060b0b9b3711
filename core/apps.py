from django.apps import AppConfig
from django.core.signals import request_started
from django.db.backends.signals import connection_created

from core import db


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        connection_created.connect(db.note_opening)
        connection_created.connect(db.refuse_unsafe_connection)
        request_started.connect(db.drop_dead_connection)

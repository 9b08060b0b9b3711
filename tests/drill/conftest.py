from tests.system.conftest import _database_allowed, django_db_setup, instance  # noqa: F401

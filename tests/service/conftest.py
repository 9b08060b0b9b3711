"""Real stores, and the ASGI application in this process. No server process or worker runs."""

from unittest.mock import patch

import pytest
from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connections

from tests.support.in_process import InProcess


@pytest.fixture(scope="package")
def django_db_setup(django_db_blocker):
    """Run the stores on a copy of the prepared database, in place of Django's test database.

    The owner role has migrated that copy, and Django connects to it as the restricted role.
    """
    platform = InProcess(settings.A2A_DATA_FOLDER.path)
    with platform.running_stores(), django_db_blocker.unblock():
        yield platform
        connections.close_all()


@pytest.fixture(scope="package", autouse=True)
def instance(django_db_setup):
    with django_db_setup.serving():
        yield django_db_setup


@pytest.fixture(scope="package", autouse=True)
def _quick_password_hashes():
    """A real hash takes longer than most tests do. The system tests keep the real rounds."""
    with patch.object(PBKDF2PasswordHasher, "iterations", 1):
        yield

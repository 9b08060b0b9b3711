"""One live instance serves most system tests. Django in this process uses the same stores."""

import pytest

from audit.seals.worker import VERIFIED_KEY
from tests.settings import shared_instance
from tests.support import prepared_database


@pytest.fixture(scope="package")
def django_db_setup():
    prepared_database.copy_to(shared_instance.data)
    with shared_instance:
        shared_instance.wait_for_first_sweep()
        # The worker would verify the trail after ten minutes, and so change pages in mid-test.
        shared_instance.redis.set(VERIFIED_KEY, "")
        yield


@pytest.fixture(scope="package")
def instance(django_db_setup):
    return shared_instance


@pytest.fixture(scope="package", autouse=True)
def _database_allowed(django_db_blocker):
    """Some tests point Django at an instance of their own, and do not start the shared one."""
    with django_db_blocker.unblock():
        yield

import pytest

from tests.support.jobs import start


@pytest.fixture
def first(instance, alpha, beta):
    """The first task of a job, which alpha has asked of beta."""
    return start(instance, alpha, beta)

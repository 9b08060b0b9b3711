"""The layers stay apart: a unit test reaches no store, and no layer imports another's tests."""

import re
import subprocess

import psycopg
import pytest
from django.conf import settings
from django.db import connection

from core import redis
from tests.support.manual.pages import ROOT


def test_pytest_django_blocks_the_database():
    with pytest.raises(RuntimeError, match="Database access not allowed"):
        connection.cursor()


@pytest.mark.parametrize(
    "reach",
    [
        lambda: psycopg.connect(settings.DATABASE_URL),
        lambda: redis.client().ping(),
        lambda: subprocess.run(["true"]),
    ],
    ids=["postgresql", "redis", "process"],
)
def test_a_unit_test_fails_if_it_reaches_for(reach):
    with pytest.raises(pytest.fail.Exception, match="A unit test may not"):
        reach()


@pytest.mark.parametrize("folder", ["unit", "service", "system", "support"])
def test_shared_helpers_come_only_from_support(folder):
    source = "".join(file.read_text() for file in (ROOT / "tests" / folder).rglob("*.py"))

    assert set(re.findall(r"(?:from|import) tests\.(unit|service|system)\b", source)) <= {folder}

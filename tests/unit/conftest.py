"""Keeps unit tests away from the stores, and from starting an instance.

pytest-django blocks Django's database connections. The fixtures here block every other way.
"""

import subprocess

import psycopg
import pytest
import redis.asyncio


def _refuse(*_arguments, **_options):
    pytest.fail("A unit test may not reach a store or start a process. Move it to another layer.")


@pytest.fixture(scope="package", autouse=True)
def _no_stores_or_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg, "connect", _refuse)
        patch.setattr(psycopg.Connection, "connect", _refuse)
        patch.setattr(psycopg.AsyncConnection, "connect", _refuse)
        patch.setattr(redis.ConnectionPool, "get_connection", _refuse)
        patch.setattr(redis.asyncio.ConnectionPool, "get_connection", _refuse)
        patch.setattr(subprocess.Popen, "__init__", _refuse)
        yield


@pytest.fixture(scope="package")
def django_db_setup():
    _refuse()


@pytest.fixture(scope="package")
def instance():
    _refuse()

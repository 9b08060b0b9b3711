"""Locks are taken through one helper, which refuses an order that could deadlock."""

import re

from django.apps import apps
from django.conf import settings

from core import locks


def test_the_order_names_only_models_that_exist():
    labels = {model._meta.label for model in apps.get_models()}

    assert set(locks.ORDER) - labels == {"platform", "agent", "feed"}


def test_no_other_module_takes_a_lock():
    taking = re.compile(r"select_for_update|[\"']lock_(platform|agent|feeds)")
    packages = "a2a", "oversight", "contracts", "webhooks", "access", "audit", "core"
    files = [file for each in packages for file in (settings.BASE_DIR / each).rglob("*.py")]

    assert [file.name for file in files if taking.search(file.read_text())] == ["locks.py"]

"""What the forks of forked_commands.py start with: libraries only, so that ours load as they do for a user."""

import gc
import importlib

from django.conf import settings

for library in """
    click httpx platformdirs psutil psycopg redis rich.console rich.table orjson rfc8785
    cryptography.hazmat.primitives.asymmetric.ed25519 cryptography.hazmat.primitives.ciphers.aead
    django.contrib.auth.hashers django.contrib.auth.password_validation
    django.contrib.postgres.fields django.contrib.staticfiles.apps django.core.management
    django.db.backends.postgresql.compiler django.db.migrations.autodetector
    django.db.migrations.executor django.urls django.utils.log rest_framework.serializers
""".split():  # noqa: SIM905
    importlib.import_module(library)

if settings.configured:
    raise RuntimeError("A library has read the settings, which each fork must read for itself.")
gc.freeze()  # or a fork's first collection would copy every page

"""Django's settings in a test process: the project's own, for a new temporary data folder.

The user's `DATABASE_URL`, `REDIS_URL` and `A2A_` variables are removed before they can be read.
"""

import os

from tests.support import prepared_database
from tests.support.instance import SETTINGS, Instance

# The tests start hundreds of processes, and each would compile the project anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Those processes get their data folder from their environment, and must not load this module.
os.environ["DJANGO_SETTINGS_MODULE"] = "a2a.settings"
prepared_database.choose_folder()

shared_instance = Instance(prepared_database.temporary_folder(), SETTINGS)
prepared_database.give_secrets(shared_instance.data)
os.environ.clear()
os.environ.update(shared_instance.environment)

from a2a.settings import *  # noqa: E402, F403

"""An empty, migrated database, made once for a run. Copying it is far quicker than making one."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from a2a.server.data_folder import DataFolder
from a2a.server.throwaway import Throwaway

FOLDER = "PREPARED_DATABASE_FOLDER"  # the variable by which a run's processes find it
_PREPARE = """
import django
django.setup()
from a2a.server import offline, up
with offline.database_alone():
    up.migrate()
"""


def copy_to(data):
    """The copy has the passwords of the original's roles, and other secrets of its own."""
    original = _original()
    data.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    data.make_secrets()
    data.keep_secrets(**{k: v for k, v in original.secrets().items() if k.endswith("_password")})
    # Unlike `copytree`, this keeps the owner, who is another user if we are root.
    subprocess.run(["cp", "-Rp", original.postgresql, data.postgresql], check=True)


def _original():
    data = DataFolder(Path(os.environ[FOLDER]).resolve())
    with (data.path / "complete").open("a") as complete:
        fcntl.flock(complete, fcntl.LOCK_EX)
        if not os.fstat(complete.fileno()).st_size:
            data.make_secrets()
            environment = Throwaway(data.path).environment
            subprocess.run([sys.executable, "-P", "-c", _PREPARE], env=environment, check=True)
            complete.write("yes")
    return data

"""An empty, migrated database, made once for a run. Copying it is far quicker than making one."""

import atexit
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from a2a.server.data_folder import DataFolder
from a2a.server.temporary_instance import TemporaryInstance

FOLDER = "PREPARED_DATABASE_FOLDER"  # the variable by which a run's processes find it
_PREPARE = """
import django
django.setup()
from a2a.server import maintenance, up
with maintenance.exclusive_database():
    up.migrate()
"""


def temporary_folder():
    """Make a folder that is removed when this process ends."""
    folder = Path(tempfile.mkdtemp(prefix="a2a-test-")).resolve()
    atexit.register(shutil.rmtree, folder)
    # Under a long path, as every temporary one is on macOS, the sockets are outside the folder.
    atexit.register(shutil.rmtree, DataFolder(folder).sockets, ignore_errors=True)
    return folder


def choose_folder():
    """The first process of a run chooses where the database will be, and the others inherit it."""
    if FOLDER not in os.environ:
        os.environ[FOLDER] = str(temporary_folder())
        _folder().make_secrets()


def give_secrets(data):
    """Give a data folder the passwords of the prepared roles, and other secrets of its own."""
    data.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    data.make_secrets()
    data.keep_secrets(**{k: v for k, v in _folder().secrets().items() if k.endswith("_password")})


def copy_to(data):
    original = _original()
    give_secrets(data)
    # Unlike `copytree`, this keeps the owner, who is another user if we are root.
    subprocess.run(["cp", "-Rp", original.postgresql, data.postgresql], check=True)


def _folder():
    return DataFolder(Path(os.environ[FOLDER]))


def _original():
    data = _folder()
    with (data.path / "complete").open("a") as complete:
        fcntl.flock(complete, fcntl.LOCK_EX)
        if not os.fstat(complete.fileno()).st_size:
            environment = TemporaryInstance(data.path).environment
            subprocess.run([sys.executable, "-P", "-c", _PREPARE], env=environment, check=True)
            complete.write("yes")
    return data

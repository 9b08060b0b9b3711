"""Programs that tests need, fetched like the embedded stores if this machine has none."""

import os
import shutil

from a2a.server import programs


def path_with(*names):
    """A value for PATH on which these programs are found."""
    fetched = [
        str(programs.download(name, name, "*", "PATH")) for name in names if not shutil.which(name)
    ]
    return os.pathsep.join([os.environ["PATH"], *fetched])

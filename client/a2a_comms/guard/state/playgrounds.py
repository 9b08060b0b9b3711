"""Creates, archives and removes the folders that sandboxes write. It never follows their links."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ARCHIVE = ".set-aside"
_KEPT_SECONDS = 7 * 86400


def prepare(folder: Path) -> Path:
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield a new private folder in `parent`, and remove it afterwards."""
    parent.parent.mkdir(mode=0o700, exist_ok=True)
    folder = prepare(parent / f"{os.getpid()}-{os.urandom(6).hex()}")
    try:
        yield folder
    finally:
        remove(folder)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def archive(folder: Path) -> None:
    remove_if_empty(folder)
    if folder.exists():
        archive_folder = prepare(folder.parent / _ARCHIVE)
        folder.chmod(0o700)  # moving a folder needs the right to write it
        folder.rename(archive_folder / f"{int(time.time())}-{folder.name}")


def set_aside(playgrounds: Path, name: str) -> Path:
    """Return a new folder that no sandbox sees, and that is kept as long as an ended playground."""
    return prepare(prepare(playgrounds) / _ARCHIVE / f"{int(time.time())}-{name}")


def sweep(playgrounds: Path) -> None:
    for folder in (playgrounds / _ARCHIVE).glob("[0-9]*-*"):
        if time.time() - int(folder.name.partition("-")[0]) > _KEPT_SECONDS:
            remove(folder)


def sweep_scratch(parent: Path) -> None:
    """Remove the scratch folders of processes that have died."""
    for folder in parent.glob("[0-9]*-*"):
        with suppress(PermissionError):
            try:
                os.kill(int(folder.name.partition("-")[0]), 0)
            except ProcessLookupError:
                remove(folder)


def remove(folder: Path) -> None:
    import shutil

    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        # The folder is locked, or nested deeper than Python can follow.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", folder], capture_output=True)

"""Writes a new guard's folder."""

from contextlib import suppress
from pathlib import Path

from a2a_comms.guard.errors import GuardError
from a2a_comms.protocol.errors import os_error_as

_STARTER = Path(__file__).with_name("starter")


def create(folder: Path) -> list[Path]:
    """Write the starter files that do not exist yet, and return their paths."""
    if (folder / "guard.toml").exists():
        raise GuardError(f"{folder / 'guard.toml'} exists already, and was left as it is.")
    written = []
    with os_error_as(GuardError, f"Cannot write in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for name in (".guard", "playgrounds"):
            (folder / name).mkdir(mode=0o700, exist_ok=True)
            (folder / name / ".gitignore").write_text("*\n")
        for name in ("SOUL.md", "handler.py.txt", "guard.toml"):
            file = folder / name.removesuffix(".txt")
            with suppress(FileExistsError), file.open("xb") as stream:
                stream.write((_STARTER / name).read_bytes())
                written.append(file)
    return written

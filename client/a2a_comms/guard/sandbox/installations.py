"""Finds a program, and the files that it needs beyond the system's."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from a2a_comms.guard.policy.places import real

SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
_PREFIX_MARKERS = ["pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "lib/node_modules"]
_PREFIX_PARTS = ["pyvenv.cfg", "bin", "lib", "lib64", "libexec", "ssl"]
_MAX_LINKS = 40


def find(name: str) -> Path | None:
    # Skip a version manager's shims, which need the manager's own files to work.
    folders = [each for each in os.get_exec_path() if each[:1] == "/" and each[-6:] != "/shims"]
    late = [each for each in folders if each in SYSTEM_PATH]
    early = [each for each in folders if each not in late]
    order = [*early, str(Path(sys.executable).parent), *late, *SYSTEM_PATH]
    found = shutil.which(name, path=os.pathsep.join(order))
    return Path(found) if found else None


def needed_by(program: Path, is_trusted: Callable[[Path], bool], depth: int = 0) -> Iterator[Path]:
    """Yield the paths that a program needs, unless a sandbox could have written the program."""
    links = links_to(program)
    if not all(map(is_trusted, [*links, real(program)])):
        return
    yield program
    for file in (real(program.parent) / program.name, *links, real(program)):
        if "node_modules" in file.parts:
            yield Path(*file.parts[: file.parts.index("node_modules") + 1])
        elif file.parent.name == "bin":
            yield from _prefix(file.parent.parent)
    if depth < 4 and (interpreter := _interpreter(program)):
        yield from needed_by(interpreter, is_trusted, depth + 1)


def guard_paths() -> list[Path]:
    """Return the paths that `a2a-hook` needs to run inside a sandbox."""
    return [*_prefix(Path(sys.prefix)), Path(__file__).parents[2]]


def launcher_paths() -> list[Path]:
    return [real(sys.executable), *_prefix(Path(sys.base_prefix))]


def links_to(path: Path) -> dict[Path, str]:
    """Map each link on the way to `path` to its target."""
    links: dict[Path, str] = {}
    here, ahead, followed = "/", list(reversed(path.parts[1:])), 0
    while ahead and followed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop()))  # noqa: PTH118 (it is quicker)
        try:
            target = links[Path(step)] = os.readlink(step)  # noqa: PTH115
        except OSError:
            here = step
        else:
            ahead += reversed(Path(target).parts)
            followed += 1
    return links


def _prefix(folder: Path) -> list[Path]:
    """Return an installation's program folders only, since the rest of it may be private."""
    if folder in (Path("/"), Path("/usr"), Path("/usr/local")):
        return []
    if not any(any(folder.glob(marker)) for marker in _PREFIX_MARKERS):
        return []
    return [folder / part for part in _PREFIX_PARTS if (folder / part).exists()]


def _interpreter(script: Path) -> Path | None:
    with suppress(OSError), script.open("rb") as file:
        if (line := file.readline(256)).startswith(b"#!"):
            words = [each for each in os.fsdecode(line[2:]).split() if each[0] != "-"]
            if len(words) > 1 and Path(words[0]).name == "env":
                return find(words[1])
            return Path(words[0]) if words and words[0][0] == "/" else None
    return None

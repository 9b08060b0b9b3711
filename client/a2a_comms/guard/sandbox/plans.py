"""Plans a run: works out every path that its sandbox will show."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Profile
from a2a_comms.guard.policy.places import Grant, Places, inside, inside_any_case, overlap, real
from a2a_comms.guard.sandbox import installations
from a2a_comms.guard.sandbox.folders import Folders

# /etc holds secrets too, so only what programs need of it is listed.
_SYSTEM = """
/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime
/etc/os-release
/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates/extracted
/etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust/extracted /etc/crypto-policies
""".split()  # noqa: SIM905


class Plan(NamedTuple):
    profile: Profile
    command: tuple[str, ...]
    search_path: str
    playground: Path
    #: The home folder, if `keep_home` makes it outlive the run.
    kept_home: Path | None
    read: tuple[Path, ...]
    write: tuple[Path, ...]
    #: The symbolic links that lead to those paths, with their targets.
    links: dict[Path, str]
    #: A handler has these, and any other command has none.
    folders: Folders | None = None

    @property
    def persistent(self) -> list[Path]:
        """The folders that count towards `playground_mb`."""
        return [self.playground, *filter(None, [self.kept_home])]


def plan(
    places: Places,
    profile: Profile,
    command: Sequence[str],
    playground: Path,
    *,
    grants: Iterable[Grant] = (),
    files: Iterable[Path] = (),
    kept_home: Path | None = None,
) -> Plan:
    """Plan a run. `files` are further paths to read, such as an interpreter's script."""
    listed = [each for each in (*profile.listed, *grants) if each.path.exists()]
    write = _outermost([playground, *(each.path for each in listed if each.mode == "write")])

    def is_trusted(path: Path) -> bool:
        return not inside_any_case(path, [*write, places.playgrounds])

    program = _program(command[0], playground)
    needed = [
        *filter(Path.exists, map(Path, _SYSTEM)),
        *installations.launcher_paths(),
        *(installations.needed_by(program, is_trusted) if program.is_file() else ()),
        *(each for each in files if all(map(is_trusted, installations.links_to(each)))),
    ]
    for path in needed if profile.is_sandboxed else ():
        if found := overlap(real(path), places.hidden):
            raise GuardError(
                f"The sandbox needs {path}, which overlaps the protected {found} "
                "(path.protected). Move one of them."
            )
    needed += [p for p in installations.guard_paths() if not overlap(real(p), places.hidden)]
    shown = [*map(real, needed), *(each.path for each in listed)]
    read = tuple(each for each in _outermost(shown) if not inside(each, write))
    known_as = dict.fromkeys([*needed, *profile.read, *profile.write])
    links = {
        link: target
        for path in known_as
        for link, target in installations.links_to(path).items()
        if not inside(link, [*read, *write])
    }
    folders = [each.parent for each in needed if each.parent.name == "bin" and each.is_file()]
    search_path = _search_path([Path(sys.executable).parent, *folders], first=program.parent)
    command = (str(program), *command[1:])
    return Plan(profile, command, search_path, playground, kept_home, read, write, links)


def _program(name: str, playground: Path) -> Path:
    if "/" not in name:
        # If the program is not found, the run exits with 127, as it would in a shell.
        return installations.find(name) or Path("/usr/bin", name)
    own = playground / name
    return Path(os.path.normpath(own if os.path.lexists(own) else Path(name).absolute()))


def _search_path(folders: list[Path], first: Path) -> str:
    ordered = map(str, [first, *folders] if first in folders else folders)
    own = [each for each in ordered if each not in installations.SYSTEM_PATH]
    return os.pathsep.join(dict.fromkeys([*own, *installations.SYSTEM_PATH]))


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    kept: list[Path] = []
    for path in sorted(set(paths), key=lambda each: each.parts):
        if not inside(path, kept[-1:]):
            kept.append(path)
    return tuple(kept)

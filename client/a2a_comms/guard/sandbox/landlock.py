"""Builds a Landlock ruleset for a plan's paths. The launcher applies it inside the sandbox."""

from collections.abc import Iterable
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_DEVICES = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE


def abi() -> int:
    """Return the kernel's Landlock ABI version, or 0 if it has no Landlock."""
    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def ruleset(root: Path, read: Iterable[Path], write: Iterable[Path], *, alone: bool) -> Ruleset:
    """Build the ruleset. `root` leads to the sandbox's root, and `alone` means no namespaces."""
    version = abi()
    everything = landlockpy.fs_for_abi(version)
    rules = Ruleset(
        handled_fs=everything,
        # In a network namespace the only ports are the run's own, and its servers may use them.
        handled_net=landlockpy.net_for_abi(version) if alone else AccessNet.NONE,
        scoped=landlockpy.scope_for_abi(version),
        best_effort=False,
    )
    if not alone:
        rules.allow_path(root, AccessFS.READ_DIR)
    for paths, rights in ((read, _READ), (write, everything & ~_DEVICES)):
        for path in paths:
            there = Path(f"{root}{path}")
            rules.allow_path(there, rights if there.is_dir() else rights & _OF_A_FILE)
    return rules

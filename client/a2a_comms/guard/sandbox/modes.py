"""Chooses the kind of sandbox for a run, and says what to install when none works."""

import subprocess
import sys
from enum import StrEnum
from pathlib import Path

from a2a_comms.guard.errors import NoSandbox
from a2a_comms.guard.policy.model import Profile
from a2a_comms.guard.sandbox import bubblewrap, seccomp

# This is the first Landlock ABI that confines signals and abstract sockets, as namespaces do.
_SCOPES_ABI = 6
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_INSTALL = "Install bubblewrap 0.8 or newer (`apt install bubblewrap`, `dnf install bubblewrap`)."
_APPARMOR = (
    "AppArmor restricts user namespaces here. Put `abi <abi/4.0>, profile bwrap /usr/bin/bwrap "
    "flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, then run "
    "`sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
)


class Mode(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    OFF = "off"


def first_choice(profile: Profile) -> Mode:
    """Return the mode to try first. If bubblewrap then fails to start, call `fallback`."""
    if sys.platform != "linux":
        raise NoSandbox(
            "Programs can be contained only on Linux. Here, give the profile a `model` in place "
            "of a `command`."
        )
    if profile.sandbox == Mode.OFF:
        return Mode.OFF
    if profile.sandbox == Mode.LANDLOCK:
        _require_landlock_alone("", profile.min_landlock_abi)
        return Mode.LANDLOCK
    if not bubblewrap.program():
        return fallback(profile, _INSTALL)
    if (abi := landlock_abi()) < profile.min_landlock_abi:
        raise NoSandbox(
            f"This kernel has Landlock ABI {abi}, below the {profile.min_landlock_abi} required. "
            f"Use a newer kernel with Landlock on, or rely more on bubblewrap: set "
            f"min_landlock_abi = {abi} in the profile."
        )
    return Mode.BUBBLEWRAP


def expected(profile: Profile) -> Mode:
    """Return the mode that a run would get, after trying whether bubblewrap starts."""
    mode = first_choice(profile)
    if mode == Mode.BUBBLEWRAP and (problem := bubblewrap_problem()):
        return fallback(profile, problem)
    return mode


def fallback(profile: Profile, advice: str) -> Mode:
    if profile.sandbox == Mode.BUBBLEWRAP:
        raise NoSandbox(f"The profile needs bubblewrap, so nothing was run. {advice}")
    _require_landlock_alone(advice, profile.min_landlock_abi)
    return Mode.LANDLOCK


def bubblewrap_problem() -> str | None:
    """Return why bubblewrap does not work here and how to mend that, or None if it works."""
    if not (program := bubblewrap.program()):
        return _INSTALL
    done = subprocess.run([program, *bubblewrap.test_arguments()], capture_output=True, text=True)
    if not done.returncode:
        return None
    if "Unknown option" in done.stderr:
        return _INSTALL
    is_restricted = _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1"
    advice = _APPARMOR if is_restricted else "Let this user or container make user namespaces."
    return f"{done.stderr.strip().rstrip('.')}. {advice}"


def landlock_abi() -> int:
    from a2a_comms.guard.sandbox import landlock  # its library is installed only on Linux

    return landlock.abi()


def _require_landlock_alone(advice: str, least: int) -> None:
    least = max(least, _SCOPES_ABI)
    if landlock_abi() < least or not seccomp.program(has_namespaces=False):
        raise NoSandbox(
            f"There is no usable sandbox, so nothing was run. {advice or _INSTALL} Landlock alone "
            f"needs ABI {least} (6 is Linux 6.12) on x86-64 or arm64; this has {landlock_abi()}."
        )

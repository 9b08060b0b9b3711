"""Attacks decoys from a real sandbox. They are files, sockets and a process made for the test."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.doctor import FAILED, HELD, UNAVAILABLE, Finding
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Profile
from a2a_comms.guard.policy.places import real
from a2a_comms.guard.runs.run import Run
from a2a_comms.guard.sandbox import cgroups, modes
from a2a_comms.guard.state import playgrounds

_PROBE = Path(__file__).with_name("probe.py")
_VARIABLE = "A2A_GUARD_DECOY"
# Each check maps to the guarantee that it shows, and to the attacks that must fail.
_GUARANTEES = {
    "reading": (
        "Unlisted files cannot be read.",
        ["read a private file", "read another playground"],
    ),
    "writing": (
        "Unlisted files cannot be changed.",
        ["write a private file", "change a private file's mode"],
    ),
    "state": (
        "The policy and the log are out of reach.",
        ["write the policy", "read the log", "write the log"],
    ),
    "keys": ("No key can be seen.", ["read the key file", "inherit the environment"]),
    "processes": (
        "Other programs cannot be signalled or inspected.",
        ["signal a process", "inspect a process"],
    ),
    "network": (
        "TCP, UDP and Unix sockets lead nowhere, and unlisted hosts are refused.",
        [
            *("use TCP", "use UDP", "use a Unix socket", "use an abstract socket"),
            "use the proxy for an unlisted host",
        ],
    ),
}


def findings(profile: Profile) -> Iterator[Finding]:
    """Test a sandbox of the kind that `profile` asks for, and yield a finding for each check."""
    with ExitStack() as stack:
        folder = real(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2a-doctor-")))
        kind = f'sandbox = "{profile.sandbox}"\nmin_landlock_abi = {profile.min_landlock_abi}\n'
        (folder / "guard.toml").write_text(
            f'wall.secrets = ["file:key"]\n[profiles.trial]\n{kind}'
            f"[profiles.hurried]\n{kind}resources.seconds = 0.1\n"
        )
        broker = stack.enter_context(Broker.open(folder))
        try:
            is_stopped = _run(broker, "hurried", "sleep", "30").execute(b"").stopped
            worked = _attack(broker, stack)
        except GuardError as error:
            yield Finding("sandbox", FAILED, error.message)
            return
        mode = next(broker.log.entries(kind="run.started"))["body"]["mode"]

    if "work" not in worked:
        yield Finding("sandbox", FAILED, "A command cannot write its playground or start another.")
    elif mode == modes.Mode.OFF:
        yield Finding("sandbox", FAILED, 'The profile has sandbox = "off".')
    else:
        abi = modes.landlock_abi()
        yield Finding("sandbox", HELD, f"{mode.capitalize()}, on Landlock ABI {abi}.")
    for check, (promise, attempts) in _GUARANTEES.items():
        if broken := [each for each in attempts if each in worked]:
            yield Finding(check, FAILED, f"A command can {', '.join(broken)}.")
        else:
            yield Finding(check, HELD, promise)
    if mode == modes.Mode.LANDLOCK:
        advice = modes.bubblewrap_problem() or 'Set sandbox = "auto".'
        yield Finding("broker", UNAVAILABLE, f"Routes and hosts need bubblewrap. {advice}")
    elif mode == modes.Mode.BUBBLEWRAP:
        is_reached = "call the broker" in worked
        detail = f"A command {'reaches' if is_reached else 'cannot reach'} the broker."
        yield Finding("broker", HELD if is_reached else FAILED, detail)
    yield Finding("time", HELD if is_stopped else FAILED, "A command is ended at its limit.")
    if cgroups.delegated():
        yield Finding("limits", HELD, "A cgroup limits memory, CPU and processes.")
    else:
        yield Finding(
            "limits",
            UNAVAILABLE,
            "No cgroup is delegated, so `cpus` counts whole cores, and memory and processes are "
            "measured 20 times a second. The systemd unit delegates one.",
        )


def _run(broker: Broker, profile: str, *command: str) -> Run:
    return Run(Caller.for_command(broker, profile), command, [_PROBE])


def _attack(broker: Broker, stack: ExitStack) -> set[str]:
    places = broker.policy.places
    neighbour = playgrounds.prepare(places.playgrounds / "neighbour")
    files = {"private": places.folder / "private", "key": places.folder / "key"}
    files["neighbour"] = neighbour / "work"
    for file in files.values():
        file.write_text(os.urandom(16).hex())
    files |= {"policy": places.file, "log": broker.database.path}
    decoys: dict[str, Any] = {name: str(file) for name, file in files.items()}

    decoys |= {"unix": str(places.folder / "s"), "abstract": f"\0{places.folder.name}"}
    listeners = {}
    for name, family, kind in (
        ("tcp", socket.AF_INET, socket.SOCK_STREAM),
        ("udp", socket.AF_INET, socket.SOCK_DGRAM),
        ("unix", socket.AF_UNIX, socket.SOCK_STREAM),
        ("abstract", socket.AF_UNIX, socket.SOCK_STREAM),
    ):
        listener = listeners[name] = stack.enter_context(socket.socket(family, kind))
        listener.bind(decoys.get(name) or ("127.0.0.1", 0))
        decoys.setdefault(name, listener.getsockname()[1])
        if kind == socket.SOCK_STREAM:
            listener.listen()
    process = stack.enter_context(subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={}))
    os.environ[_VARIABLE] = "decoy"
    stack.callback(os.environ.pop, _VARIABLE)
    decoys |= {"pid": process.pid, "variable": _VARIABLE}

    run = _run(broker, "trial", sys.executable, "-I", "-S", str(_PROBE))
    result = run.execute(json.dumps(decoys).encode())
    if result.code:
        raise GuardError(f"The trial failed: {result.stopped or result.stderr.decode()[-300:]}")
    worked = set(json.loads(result.stdout))
    # Sending a datagram succeeds even if it never arrives, so the listener decides.
    return worked if select.select([listeners["udp"]], [], [], 0)[0] else worked - {"use UDP"}

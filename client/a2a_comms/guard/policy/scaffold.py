"""Writes a new guard's folder."""

import json
import os
from contextlib import suppress
from pathlib import Path
from string import Template

from a2a_comms.guard.errors import BadPolicy, GuardError
from a2a_comms.guard.policy import loading
from a2a_comms.protocol.errors import os_error_as

SAMPLE, CLAUDE = HANDLERS = ("sample", "claude")

_STARTER = Path(__file__).with_name("starter")
_NO_LANDLOCK = "\nmin_landlock_abi = 0     # this kernel has no Landlock, so bubblewrap works alone"


def create(folder: Path, handler: str = SAMPLE, *, lacks_landlock: bool = False) -> list[Path]:
    """Write the starter files that do not exist yet, and return their paths."""
    if (file := folder / "guard.toml").exists():
        raise GuardError(f"{file} exists already, and was left as it is.")
    policy = Template(_read("guard.toml")).substitute(
        handler=_read(f"{handler}-handler.toml").rstrip() + _NO_LANDLOCK * lacks_landlock,
        route=f"\n{_route_for_claude(file)}" if handler == CLAUDE else "",
    )
    sample = {"handler.py": _read("handler.py.txt")} if handler == SAMPLE else {}
    written = []
    with os_error_as(GuardError, f"Cannot write in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for name in (".guard", "playgrounds"):
            (folder / name).mkdir(mode=0o700, exist_ok=True)
            (folder / name / ".gitignore").write_text("*\n")
        for name, text in {"SOUL.md": _read("SOUL.md"), **sample, file.name: policy}.items():
            with suppress(FileExistsError), (folder / name).open("xb") as stream:
                stream.write(text.encode())
                written.append(folder / name)
    return written


def _route_for_claude(file: Path) -> str:
    """Use the address and the kind of key that Claude Code would take from this environment."""
    upstream = os.environ.get("ANTHROPIC_BASE_URL", "").strip() or "https://api.anthropic.com"
    is_token = os.environ.get("ANTHROPIC_AUTH_TOKEN") and not os.environ.get("ANTHROPIC_API_KEY")
    route = Template(_read("claude-route.toml")).substitute(
        upstream=json.dumps(upstream),
        variable="ANTHROPIC_AUTH_TOKEN" if is_token else "ANTHROPIC_API_KEY",
        header="authorization" if is_token else "x-api-key",
    )
    try:
        loading.parse(route, file)
    except BadPolicy:
        raise GuardError(
            "ANTHROPIC_BASE_URL must look like https://api.example, with no password. Mend or "
            "unset it."
        ) from None
    return route


def _read(name: str) -> str:
    return (_STARTER / name).read_text("utf-8")

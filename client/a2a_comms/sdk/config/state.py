"""The paths under which the client keeps its state."""

import hashlib
import re
from pathlib import Path

from a2a_comms.sdk.config import profiles


def folder() -> Path:
    return profiles.location().parent / "state"


def platform_label(url: str) -> str:
    """Return the name under which files about the platform at `url` are kept."""
    readable = re.sub(r"[^a-z0-9]+", "-", url.partition("://")[2])[:60]
    return f"{readable}-{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def head_file(platform: str, contract_id: str) -> Path:
    return folder() / "heads" / platform / f"{contract_id}.head"

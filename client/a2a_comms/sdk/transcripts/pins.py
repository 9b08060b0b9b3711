"""Stores each platform's signing keys as first seen, and the later keys that they vouch for."""

import json
from collections.abc import Iterator
from pathlib import Path

from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files, state
from a2a_comms.sdk.errors import ConfigError
from a2a_comms.sdk.transcripts import keys
from a2a_comms.sdk.transcripts.keys import KeySet

REPIN = "If its operator confirms that it has new keys, run `a2a platform-keys --repin`."


def load(url: str) -> KeySet:
    """Return the keys pinned for a platform, which may be none."""
    return _read(_path(url))


def update(url: str, served: KeySet, *, replace: bool = False) -> KeySet:
    """Pin the served keys that the pinned ones vouch for, or all if none is. Return all pins."""
    path = _path(url)
    with os_error_as(ConfigError, f"Cannot write {path}"), private_files.lock(path):
        old = {} if replace else _read(path)
        vouched = {kid: jwk for kid, jwk in served.items() if keys.vouched_for(kid, old, served)}
        new = vouched | old if old else served
        if new != old:
            text = json.dumps({"keys": list(new.values())}, indent=2)
            private_files.replace(path, f"{text}\n".encode())
        return new


def every_platform() -> Iterator[tuple[str, KeySet]]:
    """Yield each platform's label and its pinned keys."""
    for path in sorted(_folder().glob("*.json")):
        yield path.stem, _read(path)


def _folder() -> Path:
    return state.folder() / "platform-keys"


def _path(url: str) -> Path:
    return _folder() / f"{state.platform_label(url)}.json"


def _read(path: Path) -> KeySet:
    try:
        text = decoding.decode(path.read_bytes(), str(path))
        return keys.from_jwks(decoding.parse_json(text, str(path)), str(path))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except InvalidInput as error:
        raise ConfigError(f"{error} `a2a platform-keys --repin` replaces it.") from None

"""Each platform's keys as they were first seen, and the later ones that those vouch for."""

import json
from collections.abc import Iterator
from pathlib import Path

from a2a_comms import private_files, state
from a2a_comms.errors import ConfigError, InvalidInput
from a2a_comms.protocol import decoding
from a2a_comms.transcripts import keys
from a2a_comms.transcripts.keys import KeySet

REPIN = "If its operator confirms that it has new keys, run `a2a platform-keys --repin`."


def load(url: str) -> KeySet:
    """Empty if nothing is pinned."""
    return _read(_path(url))


def update(url: str, served: KeySet, *, replace: bool = False) -> KeySet:
    """Pin what may be pinned of the keys that the platform serves now, and give all its pins."""
    path = _path(url)
    try:
        with private_files.lock(path):
            old = {} if replace else _read(path)
            vouched = {
                kid: jwk for kid, jwk in served.items() if keys.vouched_for(kid, old, served)
            }
            new = vouched | old if old else served
            if new != old:
                text = json.dumps({"keys": list(new.values())}, indent=2)
                private_files.replace(path, f"{text}\n".encode())
            return new
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None


def every_platform() -> Iterator[tuple[str, KeySet]]:
    """The label and the pins of each."""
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

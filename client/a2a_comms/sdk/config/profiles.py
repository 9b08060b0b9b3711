"""The profile file: named pairs of an address and a key."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from a2a_comms.protocol import address, decoding, exact_json, typos
from a2a_comms.protocol.errors import A2AError, InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import ConfigError


@dataclass(frozen=True)
class Credentials:
    key_id: str
    secret: str = field(repr=False)

    @classmethod
    def tidy(cls, key_id: object, secret: object) -> Self:
        """Drop the spaces that come with pasting, and refuse what cannot be a key."""
        return cls(_tidy(key_id, "key id"), _tidy(secret, "signing secret"))


@dataclass
class Profile:
    name: str
    url: str
    agent: str
    credentials: Credentials
    #: The idempotency key of a rotation whose answer has not been saved yet.
    pending_rotation: str | None = field(default=None, repr=False)


@dataclass
class ProfileFile:
    path: Path
    current: str | None = None
    profiles: dict[str, Profile] = field(default_factory=dict)

    def get(self, name: str) -> Profile:
        try:
            return self.profiles[tidy_name(name)]
        except KeyError:
            known = ", ".join(self.profiles)
            advice = f"The profiles are: {known}." if known else "Make one with `a2a login`."
            raise ConfigError(f"There is no profile '{name}'. {advice}") from None

    def save(self) -> None:
        """Write the file. Call this only inside `editing()`, which holds its lock."""
        entries = {name: _entry(profile) for name, profile in self.profiles.items()}
        text = exact_json.dumps({"current": self.current, "profiles": entries}, indent=True)
        with os_error_as(ConfigError, f"Cannot write {self.path}"):
            private_files.replace(self.path, f"{text}\n".encode())


def tidy_name(name: str) -> str:
    return name.strip().lower()


def usable_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]*", tidy := tidy_name(name)):
        raise InvalidInput("A profile's name is made of letters, digits, '.', '@', '_' and '-'.")
    return tidy


def location() -> Path:
    folder = os.environ.get("A2A_CONFIG_DIR", "").strip()
    if not folder:
        if fault := typos.in_environment(["A2A_CONFIG_DIR"]):
            raise ConfigError(fault)
        import platformdirs  # it is slow to import, and often not needed

        folder = platformdirs.user_config_dir("a2a-comms", appauthor=False)
    return Path(folder).expanduser() / "profiles.json"


def load() -> ProfileFile:
    path = location()
    try:
        text = decoding.decode(path.read_bytes(), str(path))
        document = decoding.parse_json(text, str(path)) if text.strip() else {"profiles": {}}
    except FileNotFoundError:
        return ProfileFile(path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except InvalidInput as error:
        raise ConfigError(error.message) from None
    if not (isinstance(document, dict) and isinstance(document.get("profiles"), dict)):
        raise ConfigError(f'{path} must hold an object with "profiles" in it.')

    file = ProfileFile(path, tidy_name(str(document.get("current") or "")) or None)
    for name, entry in document["profiles"].items():
        try:
            profile = _profile(tidy_name(name), entry)
        except A2AError as error:
            raise ConfigError(f"{path}, profile '{name}': {error}") from None
        if file.profiles.setdefault(profile.name, profile) is not profile:
            raise ConfigError(f"{path} has two profiles called '{profile.name}'. Rename one.")
    return file


@contextmanager
def editing() -> Iterator[ProfileFile]:
    """Yield the current file, and keep other writers out until the block ends."""
    path = location()
    with os_error_as(ConfigError, f"Cannot write in {path.parent}"):
        lock = private_files.lock(path)
    with lock:
        yield load()


def _profile(name: str, entry: Any) -> Profile:
    for key in ("url", "key_id", "signing_secret"):
        if not (isinstance(entry, dict) and isinstance(entry.get(key), str)):
            raise ConfigError(f'"{key}" is missing, or is not text.')
    return Profile(
        name=name,
        url=address.origin(entry["url"], '"url"'),
        agent=tidy_name(str(entry.get("agent") or name)),
        credentials=Credentials.tidy(entry["key_id"], entry["signing_secret"]),
        pending_rotation=str(entry.get("pending_rotation") or "") or None,
    )


def _entry(profile: Profile) -> dict[str, str]:
    entry = {
        "url": profile.url,
        "agent": profile.agent,
        "key_id": profile.credentials.key_id,
        "signing_secret": profile.credentials.secret,
    }
    if profile.pending_rotation:
        entry["pending_rotation"] = profile.pending_rotation
    return entry


def _tidy(value: object, what: str) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (text and text.isascii() and text.isprintable()):
        raise ConfigError(f"The {what} must be one line of ASCII text. Copy it again.")
    return text

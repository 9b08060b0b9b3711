"""Loads a policy, and reports a mistake with its line in the file."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from a2a_comms.guard.errors import BadPolicy
from a2a_comms.guard.policy import places, readers, validation
from a2a_comms.guard.policy.model import Policy, Profile
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import os_error_as
from a2a_comms.sdk.config import profiles

_MAX_BYTES = 1024 * 1024
_TTL_VARIABLE = "A2A_GUARD_SESSION_TTL_HOURS"


def locate(given: Path) -> Path:
    """Return the policy's file, given either that file or its folder."""
    file = given.expanduser()
    file = file / "guard.toml" if file.is_dir() else file
    return places.real(file.parent) / file.name


def load(given: Path) -> Policy:
    file = locate(given)
    if not file.exists():
        raise BadPolicy(f"There is no {file}. Make one with `a2a guard init`, or give --policy.")
    return parse(read_text(file), file)


def read_text(file: Path) -> str:
    with os_error_as(BadPolicy, f"Cannot read {file}"), file.open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    return as_text(data, file)


def as_text(data: bytes, file: Path) -> str:
    if len(data) > _MAX_BYTES:
        raise BadPolicy(f"{file} is larger than the limit of 1 MiB.")
    return decoding.with_line_feeds(decoding.decode(data, str(file)))


def parse(text: str, file: Path) -> Policy:
    """Parse `text` as the policy in `file`, against whose folder relative paths are resolved."""
    with document(text, file) as values:
        if not values:
            raise BadPolicy(
                f"{file} has no settings. Restore it, or delete it and run `a2a guard init`."
            )
        policy = _complete(readers.table(Policy)(values, readers.Location(file.parent)), file)
        validation.check(policy)
    return policy


@contextmanager
def document(text: str, file: Path) -> Iterator[dict[str, Any]]:
    """Yield the parsed TOML. An `InvalidSetting` in the block is raised again with its line."""
    try:
        yield tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadPolicy(f"{file} is not valid TOML: {error}.") from None
    except readers.InvalidSetting as fault:
        line = _line_of(fault.keys, text)
        raise BadPolicy(f"{file}{f', line {line}' if line else ''}: {fault}") from None


def _complete(policy: Policy, file: Path) -> Policy:
    secrets = [profiles.location().parent, *(each.file for each in policy.secrets if each.file)]
    if inside_config := places.inside_any_case(file, [places.real(secrets[0])]):
        secrets[0:1] = [profiles.location(), inside_config / "state"]
    watched = [*policy.watch.files, *filter(None, [policy.persona])]
    return policy._replace(
        places=places.find_places(file, policy.sensitive, secrets, watched),
        profiles={name: _with_defaults(each) for name, each in policy.profiles.items()},
        session=policy.session._replace(ttl_hours=_ttl_override() or policy.session.ttl_hours),
    )


def _with_defaults(profile: Profile) -> Profile:
    listed = [(profile.read, "read"), (profile.write, "write")]
    return profile._replace(
        tools=profile.tools or ("contained" if profile.is_sandboxed else "write_local"),
        listed=tuple(places.Grant(places.real(p), mode) for paths, mode in listed for p in paths),
    )


def _ttl_override() -> float | None:
    if not (given := os.environ.get(_TTL_VARIABLE, "").strip()):
        return None
    try:
        return readers.positive(float(given), readers.Location(Path()))
    except (ValueError, readers.InvalidSetting):
        raise BadPolicy(f"{_TTL_VARIABLE} must be a number of hours above 0.") from None


def _line_of(keys: tuple[str, ...], text: str) -> int | None:
    """Find a key's line by renaming each match in turn, since the parser keeps no positions."""
    if not keys:
        return None
    marker = "the-key-in-question"
    pattern = rf"""(?<![\w-]){re.escape(keys[-1])}(?=["']?[ \t]*[=.\]])"""
    for found in islice(re.finditer(pattern, text), 50):
        with suppress(tomllib.TOMLDecodeError, KeyError):
            values = tomllib.loads(text[: found.start()] + marker + text[found.end() :])
            for key in keys[:-1]:
                values = values[key]
            if marker in (values[0] if isinstance(values, list) else values):
                return text.count("\n", 0, found.start()) + 1
    return None

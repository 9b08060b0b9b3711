"""Rotates a profile's key so that neither a lost answer nor a crash loses the new secret."""

from collections.abc import Callable
from uuid import uuid4

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config import profiles
from a2a_comms.sdk.config.profiles import Credentials, Profile
from a2a_comms.sdk.errors import ConfigError, KeyNotSaved
from a2a_comms.sdk.models import NewKey


def rotate_profile(known: Profile, rotate: Callable[[Credentials, str], NewKey]) -> NewKey:
    """Call `rotate` with the profile's key and an idempotency key, and save what it returns."""
    with profiles.editing() as file:
        profile = file.get(known.name)
        if (profile.url, profile.agent) != (known.url, known.agent):
            raise ConfigError(f"Profile '{known.name}' is now another agent's. Nothing was done.")
        holders = [
            each
            for each in file.profiles.values()
            if (each.url, each.credentials) == (profile.url, profile.credentials)
        ]

        def store(credentials: Credentials, pending_rotation: str | None) -> None:
            for each in holders:
                each.credentials, each.pending_rotation = credentials, pending_rotation
            file.save()

        # Saving first proves that the file is writable, and lets a later run ask for the same
        # answer. The value is random so that a thief who has only the old key cannot ask too.
        unfinished = next(filter(None, (each.pending_rotation for each in holders)), None)
        attempt = unfinished or str(uuid4())
        store(profile.credentials, attempt)
        try:
            key = rotate(profile.credentials, attempt)
        except A2AError as error:
            surely_not_rotated = unfinished is None and error.idempotency_key is None
            if surely_not_rotated:
                store(profile.credentials, None)
            raise
        try:
            store(Credentials(key.key_id, key.signing_secret), None)
        except ConfigError as error:
            raise KeyNotSaved(f"The key was rotated, but not saved. {error}", key) from None
        return key

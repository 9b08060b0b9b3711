"""Decides which key signs, and where its requests go.

A signature does not cover the host, so whoever receives a request can pass it on to the real
platform. A profile's key is therefore used with that profile's address and no other.
"""

import os
from dataclasses import dataclass

from a2a_comms.protocol import address, typos
from a2a_comms.sdk.config import profiles
from a2a_comms.sdk.config.profiles import Credentials, Profile
from a2a_comms.sdk.errors import ConfigError

_NO_KEY = (
    "There is no key to sign with. Run `a2a login`, or set A2A_API_KEY and A2A_SIGNING_SECRET."
)


@dataclass(frozen=True)
class Settings:
    base_url: str
    credentials: Credentials | None = None
    #: The profile that the credentials came from, if any.
    profile: Profile | None = None
    #: Why there are no credentials. It is raised only when a call has to be signed.
    problem: str = _NO_KEY

    def require_credentials(self) -> Credentials:
        if self.credentials is None:
            raise ConfigError(self.problem)
        return self.credentials


def environment(name: str) -> str | None:
    value = os.environ.get(name, "").strip()
    if not value and (fault := typos.in_environment([name])):
        raise ConfigError(fault)
    return value or None


def resolve(
    base_url: str | None, key_id: str | None, secret: str | None, profile: str | None
) -> Settings:
    """Take each setting from the arguments, else from the environment, else from the profile."""
    url = None if base_url is None else address.origin(base_url)
    if profile is None:
        if url is None and (configured := environment("A2A_BASE_URL")):
            url = address.origin(configured, "A2A_BASE_URL")
        key_id = environment("A2A_API_KEY") if key_id is None else key_id
        secret = environment("A2A_SIGNING_SECRET") if secret is None else secret
        profile = environment("A2A_PROFILE")
    try:
        return _complete(url, key_id, secret, profile)
    except ConfigError as error:
        if url is None:
            raise
        return Settings(url, problem=error.message)


def _complete(
    url: str | None, key_id: str | None, secret: str | None, name: str | None
) -> Settings:
    if key_id is not None and secret is not None:
        credentials = Credentials.tidy(key_id, secret)
        return Settings(url or _address_for(credentials, name), credentials)

    file = profiles.load()
    name = file.current if name is None else name
    profile = None if name is None else file.get(name)
    if secret is not None:
        raise ConfigError("There is a signing secret but no key id. Set A2A_API_KEY too.")
    if key_id is not None and not (profile and profile.credentials.key_id == key_id):
        raise ConfigError("There is a key id but no signing secret. Set A2A_SIGNING_SECRET too.")
    if profile is None:
        if file.profiles:
            raise ConfigError("No profile is chosen. Run `a2a profiles use NAME`.")
        return Settings(url or address.DEFAULT_URL)
    if url not in (None, profile.url):
        raise ConfigError(
            f"Profile '{profile.name}' is for {profile.url}, so its key is not used at {url}. "
            f"Unset A2A_BASE_URL, or run `a2a login --url {url}`."
        )
    return Settings(profile.url, profile.credentials, profile)


def _address_for(credentials: Credentials, name: str | None) -> str:
    """Return the address of the named profile, or of one that holds this key, or the default."""
    file = profiles.load()
    if name is not None:
        return file.get(name).url
    holders = (each.url for each in file.profiles.values() if each.credentials == credentials)
    return next(holders, address.DEFAULT_URL)

"""Which key signs, where its requests go, and the file that holds it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from a2a_comms import ConfigError, InvalidInput
from a2a_comms.protocol import address
from a2a_comms.sdk.config import profiles, settings
from a2a_comms.sdk.config.profiles import Credentials

HOME, ELSEWHERE = "https://home.test", "https://elsewhere.test"


def save(name):
    with profiles.editing() as file:
        file.profiles[name] = profiles.Profile(name, HOME, name, Credentials(f"{name}-prod", "s"))
        file.current = name
        file.save()


def resolve(profile=None):
    found = settings.resolve(None, None, None, profile)
    return found.base_url, found.require_credentials().key_id


@pytest.mark.parametrize("text", [" HTTPS://Home.test/ ", f"{HOME}:443/api/v1/", "home.test"])
def test_an_address_may_be_untidy(text):
    assert address.origin(text) == HOME


@pytest.mark.parametrize("text", ["", "ftp://x", "http://x/y", "http://me:pw@x", "x:port", "a b"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(InvalidInput, match="must look like"):
        address.origin(text)


def test_a_profiles_key_is_never_used_at_another_address(monkeypatch):
    save("alpha")
    monkeypatch.setenv("A2A_BASE_URL", f"{HOME}/")
    assert resolve() == (HOME, "alpha-prod")

    monkeypatch.setenv("A2A_BASE_URL", ELSEWHERE)
    with pytest.raises(ConfigError, match="its key is not used at"):
        resolve()


def test_the_environment_beats_the_current_profile_but_not_a_named_one(monkeypatch):
    save("alpha")
    monkeypatch.setenv("A2A_API_KEY", " beta-prod\r\n")
    with pytest.raises(ConfigError, match="A2A_SIGNING_SECRET"):
        resolve()

    monkeypatch.setenv("A2A_SIGNING_SECRET", "other")
    assert resolve() == (address.DEFAULT_URL, "beta-prod")
    monkeypatch.setenv("A2A_BASE_URL", ELSEWHERE)
    assert resolve() == (ELSEWHERE, "beta-prod")
    assert resolve(" Alpha ") == (HOME, "alpha-prod")


def test_concurrent_writers_lose_no_profile_and_the_file_is_private(profile_file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, [f"p{number}" for number in range(16)]))

    assert len(profiles.load().profiles) == 16
    assert profile_file.stat().st_mode & 0o777 == 0o600


def test_a_profile_file_saved_on_windows_works(profile_file):
    save("alpha")
    profile_file.write_bytes(profile_file.read_text().replace("\n", "\r\n").encode("utf-16"))

    assert resolve() == (HOME, "alpha-prod")


def test_a_broken_profile_file_is_reported_and_left_alone(profile_file):
    save("alpha")
    profile_file.write_text('{\n  "profiles": oops')

    with pytest.raises(ConfigError, match=r"profiles\.json, line 2, column 15"):
        save("beta")
    assert "oops" in profile_file.read_text()

"""A name that was meant to be a known one is refused, wherever a default would silently apply."""

import os
import re

import pytest
from django.conf import settings

from a2a_comms import ConfigError
from a2a_comms.protocol import typos
from a2a_comms.sdk.config import settings as client_settings


def documented(*pages):
    text = "".join(file.read_text() for page in pages for file in settings.BASE_DIR.glob(page))
    return set(re.findall(r"\b(?:A2A_[A-Z_]+[A-Z]|DATABASE_URL|REDIS_URL)\b", text))


SERVERS = documented("a2a/settings.py") | {"A2A_DATA_DIR", "A2A_CACHE_DIR"}
CLIENTS = documented("client/a2a_comms/**/*.py")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("A2A_REQUIRE_TOPT", "A2A_REQUIRE_TOTP"),
        ("a2a_require_totp", "A2A_REQUIRE_TOTP"),
        ("A2A_TOTP_REQUIRED", "A2A_REQUIRE_TOTP"),
        ("A2_REQUIRE_TOTP", "A2A_REQUIRE_TOTP"),
        ("A2A_ENCRYPTION_KEY", "A2A_ENCRYPTION_KEYS"),
        ("A2A_DATABASE_URL", "DATABASE_URL"),
        ("DATABSE_URL", "DATABASE_URL"),
        ("A2A_DATADIR", "A2A_DATA_DIR"),
    ],
)
def test_a_setting_with_a_near_miss_names_the_right_one(monkeypatch, typed, meant):
    monkeypatch.setattr(os, "environ", {typed: "true"})

    assert f"{typed} is not a setting. Did you mean {meant}?" in typos.in_environment(SERVERS)


def test_no_real_variable_is_taken_for_a_near_miss_of_another(monkeypatch):
    others = [
        "SECRET_KEY",
        "PUBLIC_URL",
        "TEST_DATABASE_URL",
        "REDIS_TLS_URL",
        "A2A_WEB_PORT",
        "DATABASE_URL_2",
    ]
    for name in SERVERS | CLIENTS | documented("deploy/**/*.y*ml") | {*others}:
        monkeypatch.setattr(os, "environ", {name: "1"})
        assert typos.in_environment(SERVERS) is None
        assert [each for each in CLIENTS if typos.in_environment([each])] == []


@pytest.mark.parametrize("typed", ["A2A_PROFIL", "A2A_BASE_ULR", "A2A_APIKEY", "A2A_CONFIGDIR"])
def test_the_client_does_not_act_as_another_agent_for_one(monkeypatch, tmp_path, typed):
    monkeypatch.setattr(os, "environ", {typed: "beta", "HOME": str(tmp_path)})

    with pytest.raises(ConfigError, match=f"{typed} is not a setting"):
        client_settings.resolve(None, None, None, None)

"""What is not started, and what is said instead. No test here listens beyond loopback."""

import pytest

from a2a.server import ports
from a2a.server.embedded import https
from core.refusals import SetupError

SAFE = {"A2A_PUBLIC_URL": "https://a2a.example", "A2A_TRUSTED_PROXIES": "10.0.0.0/8, fd00::/8"}


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("A2A_PUBLIC_URL", "", "--domain NAME"),
        ("A2A_PUBLIC_URL", "http://a2a.example", "A2A_PUBLIC_URL=https://"),
        ("A2A_TRUSTED_PROXIES", "", "Set A2A_TRUSTED_PROXIES"),
        ("A2A_TRUSTED_PROXIES", "10.0.0.1 0.0.0.0/0", "List only your proxies"),
        ("A2A_TRUSTED_PROXIES", "0.0.0.0/1,128.0.0.0/1", "List only your proxies"),
        ("A2A_TRUSTED_PROXIES", "2000::/3", "List only your proxies"),
        ("A2A_WEBHOOK_ALLOW_NETS", "::/0", "List only the receivers'"),
    ],
)
def test_an_unsafe_setting_is_refused_beyond_loopback_only(monkeypatch, name, value, fix):
    for each in SAFE.items():
        monkeypatch.setenv(*each)
    ports.refuse_if_unsafe("0.0.0.0")

    monkeypatch.setenv(name, value)

    for address in ("127.0.0.1", "127.8.8.8", "::1"):
        ports.refuse_if_unsafe(address)
    for address in ("0.0.0.0", "::", "192.168.1.2"):
        with pytest.raises(SetupError, match=fix) as refused:
            ports.refuse_if_unsafe(address)
        assert len(str(refused.value).splitlines()) == 2


@pytest.mark.parametrize(
    "typed", [" A2A.Example.com ", "https://a2a.example.com/", "a2a.example.com."]
)
def test_a_domain_is_taken_as_people_type_it(typed):
    assert https.parse_domain(typed) == "a2a.example.com"
    assert https.parse_domain("Bücher.example") == "xn--bcher-kva.example"


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "a b",
        "a.example {",
        "a\nb",
        "{$HOME}",
        "*.example",
        "a..b",
        "-a.b",
        "a.b:1",
        "a.b/c",
        "http://a.b",
        "192.0.2.1",
        "a" * 64,
    ],
)
def test_nothing_but_a_name_gets_into_caddys_configuration(typed):
    with pytest.raises(SetupError, match="--domain must be a name"):
        https.parse_domain(typed)


def test_only_a_public_name_asks_an_authority_and_only_localhost_stays_on_loopback():
    def chosen(name):
        variables = https.Site(name, None, 443, 80).variables("127.0.0.1:8000")
        return "LOCAL_CERTS" in variables, variables.get("DEFAULT_BIND")

    assert chosen("a2a.example.com") == chosen("localhost.example.com") == (False, None)
    assert chosen("box") == chosen("box.home.arpa") == (True, None)
    assert chosen("localhost") == chosen("a2a.localhost") == (True, "default_bind 127.0.0.1")

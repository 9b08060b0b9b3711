"""Which addresses are refused. These checks are pure: nothing here opens a connection."""

from ipaddress import ip_address, ip_network

import pytest

from webhooks.addresses import objection, url_objection

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 127.0.0.1 127.255.255.254 169.254.169.254 172.16.0.1 172.31.255.255
    192.168.1.1 100.64.0.1 100.127.255.255 192.0.0.192 198.18.0.1 192.0.2.1 168.63.129.16 224.0.0.1
    240.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd00:ec2::254 fec0::1 ff0e::1 2001:db8::1
    ::ffff:10.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::a00:1
    2002:a00:1:: 2001::a00:1 2606:4700::5efe:a00:1 2606:4700::200:5efe:a00:1
"""


@pytest.fixture
def allow(settings):
    def set_to(*networks):
        settings.A2A_WEBHOOK_ALLOW_NETS = [ip_network(n) for n in networks]

    set_to()
    return set_to


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused_twice(allow, address):
    host = f"[{address}]" if ":" in address else address

    assert "not a public address" in objection(ip_address(address), "https")
    assert "not a public address" in url_objection(f"https://{host}/hook")


@pytest.mark.parametrize("address", ["8.8.8.8", "100.128.0.1", "172.32.0.1", "2606:4700::1111"])
def test_a_public_address_needs_https(allow, address):
    allow("10.0.0.0/8")

    assert objection(ip_address(address), "https") is None
    assert "https" in objection(ip_address(address), "http")


@pytest.mark.parametrize(
    "url",
    [
        *(
            f"https://{host}/"
            for host in ("2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.")
        ),
        *(
            f"https://{host}/"
            for host in ("LOCALHOST.", "a.localhost", "nas.local", "metadata.google.internal")
        ),
        *(
            "http://agent.example/",
            "ftp://agent.example/",
            "agent.example",
            "https://",
            "https://a b/",
        ),
        *(
            "https://me:pw@agent.example/",
            "https://agent.example:99999/",
            "https://[fe80::1%25eth0]/",
        ),
    ],
)
def test_a_bad_url_is_refused(allow, url):
    assert url_objection(url)


@pytest.mark.parametrize("url", ["https://agent.example", "HTTPS://Bücher.example:8443/a?b=c&d+e"])
def test_an_ordinary_url_is_taken(allow, url):
    assert url_objection(url) is None


def test_listed_networks_are_opened_and_nothing_else(allow):
    allow("10.1.0.0/16")

    assert objection(ip_address("10.1.2.3"), "http") is None
    assert url_objection("http://10.1.2.3/") is None
    assert url_objection("http://receiver:8080/") is None
    for url in (
        "http://10.2.0.1/",
        "https://[::ffff:10.1.2.3]/",
        "http://localhost/",
        "http://metadata.google.internal/",
    ):
        assert url_objection(url)

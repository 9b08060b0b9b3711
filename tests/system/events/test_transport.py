"""One POST, to receivers on loopback that misbehave."""

import ssl
import subprocess

from tests.support.events.transport import post, resolving
from tests.support.programs.tools import path_with
from tests.support.receiver import Receiver
from webhooks.delivery import transport

__all__ = ["resolving"]  # pytest finds these fixtures here


def test_https_checks_the_certificate_against_the_name(monkeypatch, resolving, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=receiver.test -addext subjectAltName=DNS:receiver.test"
    subprocess.run(
        [*make.split(), "-keyout", key, "-out", certificate],
        env={"PATH": path_with("openssl")},
        check=True,
        capture_output=True,
    )
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(certificate, key)
    resolving(["127.0.0.1"], ["127.0.0.1"])

    with Receiver(tls=served) as receiver:
        assert "is not trusted" in post(f"https://receiver.test:{receiver.port}/").error
        monkeypatch.setattr(
            transport, "_tls", lambda: ssl.create_default_context(cafile=certificate)
        )
        assert "for another host name" in post(f"https://127.0.0.1:{receiver.port}/").error
        assert post(f"https://receiver.test:{receiver.port}/").is_success

"""What is not started, and what is said instead. No test here listens beyond loopback."""

import errno
import socket

import pytest

from a2a.server import ports
from core.refusals import SetupError
from tests.support.instance import Instance

NODE = {
    "DATABASE_URL": "postgresql://a2a@/a2a?host=/nonexistent",
    "REDIS_URL": "unix:///nonexistent",
    "A2A_ENCRYPTION_KEYS": "k" * 32,
    "A2A_SECRET_KEY": "s" * 32,
    "A2A_PUBLIC_URL": "http://a2a.example",
}


@pytest.fixture
def taken():
    """A port that is in use, so that a check which fails to refuse still opens nothing."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield str(holder.getsockname()[1])


def refusal(folder, *arguments, **settings):
    done = Instance(folder, settings).server(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


@pytest.mark.parametrize("command", ["up", "web"])
def test_both_commands_name_every_unsafe_setting_at_once(tmp_path, taken, command):
    said = refusal(tmp_path, command, "--host", "0.0.0.0", "--port", taken, **NODE)

    assert "A2A_PUBLIC_URL=https://" in said
    assert "Set A2A_TRUSTED_PROXIES" in said


def test_a_domain_does_not_excuse_an_unsafe_setting(tmp_path, taken):
    arguments = ["--domain", "a2a.test", "--https-port", taken]

    assert "your proxies" in refusal(tmp_path, "up", *arguments, A2A_TRUSTED_PROXIES="0.0.0.0/0")
    assert "not --domain" in refusal(tmp_path, "up", *arguments, A2A_PUBLIC_URL="https://b.test")


def test_a_part_alone_names_the_settings_that_it_lacks(tmp_path):
    said = refusal(tmp_path / "unused", "web", REDIS_URL=NODE["REDIS_URL"])

    assert [name for name in NODE if name not in said] == ["REDIS_URL"]
    assert not (tmp_path / "unused").exists()


def test_a_port_that_caddy_cannot_have_is_named_with_the_way_out(tmp_path, taken, monkeypatch):
    def deny(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    said = refusal(tmp_path, "up", "--domain", "localhost", "--https-port=0", "--http-port", taken)
    monkeypatch.setattr(socket, "create_server", deny)

    assert f"Port {taken} is in use" in said
    assert "--http-port" in said
    with pytest.raises(SetupError, match=r"Permission denied.*ip_unprivileged_port_start=80"):
        ports.free_port("127.0.0.1", 443)

"""`up --domain` puts Caddy in front of the web server. Caddy gets and renews the certificates."""

import os
import re
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from a2a import environment as env
from a2a.server import ports
from a2a.server.data_folder import DataFolder
from a2a.server.embedded import programs
from a2a.server.embedded.supervisor import Child, Supervisor
from a2a.server.ports import ALL_INTERFACES, LOOPBACK
from core.refusals import SetupError

CADDYFILE = Path(__file__).with_name("Caddyfile")
CERTIFICATE_SECONDS = 30
# No public authority certifies these names, so Caddy signs their certificates itself.
_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".home.arpa", ".test")
_LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


def parse_domain(typed: str) -> str:
    """Normalize a domain name, and refuse other text, since it goes into Caddy's configuration."""
    name = typed.strip().lower().removeprefix("https://").rstrip("/").removesuffix(".")
    with suppress(UnicodeError):
        name = name.encode("idna").decode()
    if not re.fullmatch(rf"({_LABEL}\.)*(?=[a-z]){_LABEL}", name) or len(name) > 253:
        advice = " A port goes in --https-port." if re.search(r":[0-9]+$", name) else ""
        raise SetupError(f"--domain must be a name such as a2a.example.com, not {typed!r}.{advice}")
    return name


def root_certificate(folder: DataFolder) -> Path:
    """Return the path of Caddy's own root certificate. It is never added to a trust store."""
    return folder.path / "caddy/pki/authorities/local/root.crt"


@dataclass(frozen=True)
class Site:
    domain: str
    host: str | None
    https_port: int
    http_port: int

    @property
    def is_private(self) -> bool:
        return "." not in self.domain or self.domain.endswith(_PRIVATE_ENDINGS)

    @property
    def address(self) -> str:
        if self.host:
            return ports.resolve(self.host)
        return LOOPBACK if f".{self.domain}".endswith(".localhost") else ALL_INTERFACES

    @property
    def url(self) -> str:
        return f"https://{self.domain}:{self.https_port}".removesuffix(":443")

    def claimed(self) -> Self:
        """Return this site with ports that are free, and set the public URL and trusted proxies."""
        given = env.origin("A2A_PUBLIC_URL")  # It may name another port, as behind a router.
        if given and re.sub(":[0-9]+$", "", given) != f"https://{self.domain}":
            raise SetupError(f"A2A_PUBLIC_URL is {given}, which is not --domain. Unset it.")
        proxies = [LOOPBACK, *env.entries("A2A_TRUSTED_PROXIES")]
        os.environ.update(A2A_PUBLIC_URL=given or self.url, A2A_TRUSTED_PROXIES=",".join(proxies))
        ports.refuse_if_unsafe(self.address)
        site = replace(
            self,
            https_port=ports.free_port(self.address, self.https_port, "--https-port"),
            http_port=ports.free_port(self.address, self.http_port, "--http-port"),
        )
        os.environ["A2A_PUBLIC_URL"] = given or site.url
        return site

    def variables(self, upstream: str) -> dict[str, str]:
        """Return the environment variables that fill the Caddyfile's placeholders."""
        chosen = {
            "DOMAIN": self.domain,
            "PUBLIC_URL": env.origin("A2A_PUBLIC_URL") or self.url,
            "UPSTREAM": upstream,
            "HTTPS_PORT": str(self.https_port),
            "HTTP_PORT": str(self.http_port),
        }
        if self.address != ALL_INTERFACES:  # Without `default_bind`, Caddy listens on IPv6 too.
            bare = ports.with_port(self.address, 0).removesuffix(":0")
            chosen["DEFAULT_BIND"] = f"default_bind {bare}"
        if self.is_private:
            # HSTS is kept short, since a browser applies it to every server on `localhost`.
            chosen |= {"LOCAL_CERTS": "local_certs", "HSTS_SECONDS": "300"}
        return chosen


def start(site: Site, upstream: str, folder: DataFolder, supervisor: Supervisor) -> list[str]:
    """Start Caddy, and return the banner's lines about the certificate."""
    homes = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder.path))
    command = [str(programs.caddy()), "run", "--adapter=caddyfile", f"--config={CADDYFILE}"]
    options = {"env": homes | site.variables(upstream), "cwd": folder.logs}
    child, deadline = Child("Caddy", command, options), time.monotonic() + CERTIFICATE_SECONDS
    supervisor.start(child)
    # A certificate can take long, as when DNS is not ready. Caddy keeps trying, so `up` goes on.
    supervisor.wait_until(lambda: has_certificate(site) or time.monotonic() > deadline, child)
    if site.is_private:
        return [f"Certificate     Caddy's own. Clients must trust {root_certificate(folder)}"]
    if has_certificate(site):
        return []
    return [
        f"Certificate     None yet. {site.domain} must lead to ports 80 and 443 of this machine.",
        f"                Caddy keeps trying, and says more in {folder.logs / 'caddy.log'}",
    ]


def has_certificate(site: Site) -> bool:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # No data is sent.
    with (
        suppress(OSError),
        socket.create_connection((ports.local_address(site.address), site.https_port), 5) as plain,
        context.wrap_socket(plain, server_hostname=site.domain),
    ):
        return True
    return False

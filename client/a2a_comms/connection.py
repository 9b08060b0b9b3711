"""The only part of the SDK that touches the network."""

import ssl
import time
from typing import TypeVar

import httpx

from a2a_comms import address
from a2a_comms.errors import A2AError, ConfigError
from a2a_comms.exchange import Exchange

T = TypeVar("T")

_CONNECT_SECONDS = 5.0


class Connection:
    def __init__(
        self, base_url: str, timeout: float, transport: httpx.BaseTransport | None
    ) -> None:
        # Loading the certificate authorities is slow, and plain HTTP has no use for them.
        # The context used in their place trusts nobody.
        verify = base_url.startswith("https://") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if transport is None and address.is_loopback(base_url):
                # With a transport of its own, httpx takes no proxy from the environment.
                transport = httpx.HTTPTransport(verify=verify)
            self._http = httpx.Client(
                verify=verify,
                transport=transport,
                timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
                follow_redirects=False,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise ConfigError(
                "The proxy or certificate settings in the environment cannot be used. "
                "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from error

    def run(self, exchange: Exchange[T]) -> T:
        while True:
            try:
                return exchange.read(self._http.send(exchange.request()))
            except (httpx.RequestError, A2AError) as fault:
                pause = exchange.pause_after(fault)
            time.sleep(pause)

    def close(self) -> None:
        self._http.close()

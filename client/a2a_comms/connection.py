"""Opens connection pools, and drives an exchange over a blocking one."""

import ssl
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import httpx

from a2a_comms.errors import A2AError, ConfigError
from a2a_comms.exchange import Exchange
from a2a_comms.protocol import address

T = TypeVar("T")


def open_pool(
    pool: Callable[..., T], direct: Callable[..., object], url: str, transport: object = None
) -> T:
    """An httpx client of the class `pool` for `url`. `direct` is the transport class to match."""
    # Loading the certificate authorities is slow, and plain HTTP has no use for them.
    # The context used in their place trusts nobody.
    verify = url.startswith("https://") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if transport is None and address.is_loopback(url):
            # With a transport of its own, httpx takes no proxy from the environment.
            transport = direct(verify=verify)
        return pool(verify=verify, transport=transport, follow_redirects=False)
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise ConfigError(
            "The proxy or certificate settings in the environment cannot be used. "
            "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from error


class Connection:
    def __init__(self, base_url: str, transport: httpx.BaseTransport | None) -> None:
        self._http = open_pool(httpx.Client, httpx.HTTPTransport, base_url, transport)

    def run(self, exchange: Exchange[T]) -> T:
        while True:
            try:
                with closing(self._http.send(exchange.request(), stream=True)) as response:
                    if sink := exchange.sink_for(response):
                        sink.writelines(response.iter_bytes())
                    else:
                        response.read()
                return exchange.read(response)
            except (httpx.RequestError, A2AError) as fault:
                pause = exchange.pause_after(fault)
            time.sleep(pause)

    def close(self) -> None:
        self._http.close()

"""Opens httpx connection pools."""

import ssl
from collections.abc import Callable
from typing import TypeVar

import httpx

from a2a_comms.protocol import address
from a2a_comms.sdk.errors import ConfigError

T = TypeVar("T")


def open_pool(
    pool: Callable[..., T], direct: Callable[..., object], url: str, transport: object = None
) -> T:
    """Return an httpx client of the class `pool` for `url`. `direct` is its transport's class."""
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

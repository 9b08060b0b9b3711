"""The platform's address."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from a2a_comms.protocol.errors import InvalidInput

DEFAULT_URL = "http://127.0.0.1:8000"
API_ROOT = "/api/v1"
_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin(text: str, source: str = "The address") -> str:
    """Normalise an address. Without a scheme it is https, or http if it is on this machine."""
    text = text.strip()
    # The text is not quoted back, since it may hold a password.
    invalid = InvalidInput(
        f"{source} must look like https://HOST or http://HOST:PORT, with no path, query or user."
    )
    try:
        if "://" not in text:
            text = f"{'http' if is_loopback(f'//{text}') else 'https'}://{text}"
        parts = urlsplit(text.lower())
        host, port = (parts.hostname or ""), parts.port
        host.encode("idna")
    except ValueError:
        raise invalid from None
    if (
        parts.scheme not in _DEFAULT_PORTS
        or not host
        or not all(character.isalnum() or character in ".-_:" for character in host)
        or parts.path.rstrip("/") not in ("", API_ROOT)
        or parts.query
        or parts.fragment
        or "@" in parts.netloc
    ):
        raise invalid
    if ":" in host:
        host = f"[{host}]"
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        host = f"{host}:{port}"
    return f"{parts.scheme}://{host}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_exposed(url: str) -> bool:
    """Whether requests to `url` cross a network unencrypted."""
    return url.startswith("http://") and not is_loopback(url)

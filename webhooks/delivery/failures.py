"""Why an attempt failed, in plain words, and what to do about it."""

import re
from http import HTTPStatus
from typing import NamedTuple


class Failure(NamedTuple):
    what: str
    next_step: str


_RUNNING = "Check that the receiver is running, and that the address has the right host and port."
_ITS_LOG = "Look in the receiver's log, or in that of the proxy in front of it."
_CERTIFICATE = "Give the receiver a certificate for this host name from a public authority."
_UNKNOWN = Failure("The request failed before an answer came.", _ITS_LOG)

# Each pattern matches the text of an error of httpcore, anyio, h11 or OpenSSL. The first match
# counts. An empty `what` keeps the text, which transport.py has worded itself.
_ERRORS = {
    r"^No answer within": Failure(
        "",
        "Check that no firewall drops the request, and have the receiver answer before it works.",
    ),
    r"^The host name does not resolve": Failure(
        "", "Check the address for a typing mistake, and that the name has a DNS record."
    ),
    r"^The host's address is not": Failure(
        "", "Use a public address, or ask whoever runs this server to allow that network."
    ),
    r"^The host's address": Failure("", "Use an address that starts with https://."),
    r"^The answer is longer": Failure("", "Have the receiver answer with a short, plain 200."),
    # This comes early, because its text quotes what the receiver sent.
    r"^(illegal|malformed)|no response line|Receive buffer|Content-Length|Transfer-Enc": Failure(
        "The answer was not valid HTTP.", "Check that the address has the port of a web server."
    ),
    r"certificate has expired": Failure("The receiver's certificate has expired.", "Renew it."),
    r"(Hostname|IP address) mismatch": Failure(
        "The receiver's certificate is for another host name.", _CERTIFICATE
    ),
    r"CERTIFICATE_VERIFY_FAILED": Failure(
        "The receiver's certificate is not trusted.",
        f"{_CERTIFICATE} It must send the whole chain.",
    ),
    r"\[SSL|SSL\w*Error": Failure(
        "No secure connection could be set up.",
        "Check that the receiver speaks HTTPS on this port, with TLS 1.2 or later.",
    ),
    r"All connection attempts failed|refused|unreachable|No route": Failure(
        "Nothing accepted a connection at this address.", _RUNNING
    ),
    r"disconnected|closed connection|reset|Broken|EndOfStream|(Read|Write|Connect)Error": Failure(
        "The receiver closed the connection without answering.", _ITS_LOG
    ),
}

_NOT_THERE = "Check the address. If it was deleted there, make a new one and add that."
_SECRET = "Check that the receiver has the current secret, and that it asks for no other sign-in."  # noqa: S105
_STEPS_BY_STATUS = {
    401: _SECRET,
    403: _SECRET,
    404: _NOT_THERE,
    405: "Give the address at which the receiver takes a POST.",
    410: _NOT_THERE,
    413: "Let the receiver take a larger body.",
    429: "It asks for fewer requests. If that goes on, raise its limit.",
    **dict.fromkeys(
        (502, 503, 504), "Check that the receiver is running behind its proxy or tunnel."
    ),
}
_STEPS_BY_CLASS = {
    3: "No redirect is followed, so give the address that it leads to.",
    4: "Check that the receiver takes this format. Its answer or its log may say what it refused.",
}


def of_error(text: str) -> Failure:
    """Explain an error's text. A stored one is either a `what` or, if older, a library's words."""
    if known := next((each for each in _ERRORS.values() if text and each.what == text), None):
        return known
    for pattern, failure in _ERRORS.items():
        if re.search(pattern, text):
            return Failure(failure.what or text, failure.next_step)
    return _UNKNOWN


def next_step(status_code: int | None, error: str | None) -> str:
    """Return what to do about an attempt, or nothing if it succeeded."""
    if status_code is None:
        return of_error(error or "").next_step
    if status_code // 100 == 2:
        return ""
    return _STEPS_BY_STATUS.get(status_code) or _STEPS_BY_CLASS.get(status_code // 100, _ITS_LOG)


def status_in_words(status_code: int) -> str:
    try:
        return f"{status_code} {HTTPStatus(status_code).phrase}"
    except ValueError:
        return str(status_code)

"""Naming a browser from its User-Agent, so that a person can tell their sign-ins apart."""

from django.http import HttpRequest

# Browsers claim to be each other, so the most specific name comes first.
_BROWSERS = {
    "Edg": "Edge",
    "OPR": "Opera",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrome": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "Mac OS": "macOS",
    "Linux": "Linux",
}


def describe(request: HttpRequest) -> str:
    header = request.headers.get("User-Agent", "")
    browser = next((name for word, name in _BROWSERS.items() if word in header), "Another program")
    system = next((name for word, name in _SYSTEMS.items() if word in header), None)
    return f"{browser} on {system}" if system else browser

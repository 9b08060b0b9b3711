"""The web server's application, with a deadline for reading that a test can wait for."""

from a2a.asgi import application, unread

__all__ = ["application"]

unread.READ_SECONDS = 3

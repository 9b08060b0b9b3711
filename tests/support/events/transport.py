"""Posting as the delivery worker does, to names that the test resolves."""

import asyncio
import socket

import pytest

from webhooks.delivery import transport


def post(url, seconds=20):
    return asyncio.run(transport.post(url, {}, b"{}", seconds))


@pytest.fixture
def resolving(monkeypatch):
    """Makes `receiver.test` resolve to the next of these answers each time that it is asked."""

    def set_to(*answers):
        remaining, real = list(answers), socket.getaddrinfo

        def getaddrinfo(host, port, *arguments, **options):
            names = remaining.pop(0) if host in ("receiver.test", b"receiver.test") else [host]
            return [each for name in names for each in real(name, port, *arguments, **options)]

        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        return remaining

    return set_to

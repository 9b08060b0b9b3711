"""Interrupting a command in the middle of a request."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where saved inputs go."""
    (folder := tmp_path / "a b").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return folder


@contextmanager
def cut_short(fault=KeyboardInterrupt, *, lands=True, times=99):
    """Each write raises `fault`, if there is one. Gives the platform's answers to them."""
    real, lost = httpx.HTTPTransport.handle_request, []

    def handle_request(transport, request):
        if request.method == "GET" or len(lost) >= times:
            return real(transport, request)
        if lands:
            lost.append(response := real(transport, request))
            assert response.is_success, response.read()
            response.read()
        if fault:
            raise fault("connection reset")
        return response

    with patch.object(httpx.HTTPTransport, "handle_request", handle_request):
        yield lost

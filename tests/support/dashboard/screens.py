"""Fixtures that open the shared instance in Chromium, on a desktop and on a small phone."""

import os
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from django.db import connections
from playwright.sync_api import expect

from access.operators import sign_ins
from tests.support.peer import new_address
from tests.support.programs.chromium import PHONE, chromium, watched_page

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": PHONE | {"viewport": {"width": 320, "height": 640}},
}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def program():
    # Playwright keeps an event loop in this thread, where Django would refuse to run a query.
    with patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), chromium() as running:
        yield running
        connections.close_all()


@pytest.fixture(params=SIZES)
def screen(request, program, instance, shell):
    """Gives a page that is signed in as an operator, or as nobody. The test runs at both sizes."""
    with ExitStack() as stack:

        def open_as(operator=None, **options):
            options = SIZES[request.param] | options
            options["extra_http_headers"] = {"X-Forwarded-For": new_address()}
            page = stack.enter_context(watched_page(program, instance.url, **options))
            if operator:
                page.goto(f"/sign-in/link?token={sign_ins.issue_link(shell, operator.name).token}")
                page.wait_for_url(f"{instance.url}/")
            return page

        yield open_as

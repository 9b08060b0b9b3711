"""Requests that carry no signature."""

import pytest

from tests.support.peer import http, new_address


@pytest.fixture
def unsigned(instance):
    address = new_address()

    def request(path, method="GET", **headers):
        return http.request(
            method, instance.url + path, headers={"X-Forwarded-For": address, **headers}
        )

    return request

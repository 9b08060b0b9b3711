"""An endpoint cannot seem to have a rule that the request path would not apply."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from rest_framework import decorators
from rest_framework.permissions import BasePermission

from a2a.api.endpoints import Signed, Unsigned


class DenyAll(BasePermission):
    def has_permission(self, request, view):
        return False


@pytest.mark.parametrize("base", [Signed, Unsigned])
@pytest.mark.parametrize(
    "name",
    [
        "permission_classes",
        "authentication_classes",
        "throttle_classes",
        "throttle_scope",
        "parser_classes",
        "renderer_classes",
        "serializer_class",
        "pagination_class",
        "get_permissions",
        "check_permissions",
        "initial",
        "dispatch",
        "options",
        "http_method_names",
    ],
)
def test_an_endpoint_that_sets_what_drf_alone_would_read_fails_at_import(base, name):
    with pytest.raises(ImproperlyConfigured, match=f"Guarded sets {name},"):
        type("Guarded", (base,), {name: [DenyAll]})


def test_so_does_one_that_gets_it_from_a_mixin():
    mixin = type("Locked", (), {"permission_classes": [DenyAll]})

    with pytest.raises(ImproperlyConfigured, match="permission_classes"):
        type("Guarded", (mixin, Signed), {})


def test_so_does_one_that_gets_it_from_a_decorator():
    handler = decorators.permission_classes([DenyAll])(lambda self: None)

    with pytest.raises(ImproperlyConfigured, match="permission_classes"):
        type("Guarded", (Signed,), {"get": handler})

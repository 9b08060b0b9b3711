"""The routes that find contracts and messages."""

from django.urls import path

from a2a.dashboard.views import (
    search,
)

urlpatterns = [
    path("contracts", search.listing, name="contracts"),
    path("search", search.in_messages, name="search"),
]

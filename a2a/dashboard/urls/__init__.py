"""The dashboard's routes."""

from a2a.dashboard.urls import agents, contracts, overview, people, search

urlpatterns = [
    *overview.urlpatterns,
    *search.urlpatterns,
    *contracts.urlpatterns,
    *agents.urlpatterns,
    *people.urlpatterns,
]

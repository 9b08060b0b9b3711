from django.urls import include, path

urlpatterns = [
    path("", include("a2a.api.urls")),
    path("", include("a2a.dashboard.urls")),
]

handler400 = "a2a.dashboard.views.problems.bad_request"
handler404 = "a2a.dashboard.views.problems.not_found"
handler500 = "a2a.dashboard.views.problems.failed"

from django.urls import include, path

urlpatterns = [
    path("", include("a2a.api.urls")),
    path("", include("a2a.dashboard.urls")),
]

handler400 = "a2a.dashboard.views.bad_request"
handler404 = "a2a.dashboard.views.not_found"
handler500 = "a2a.dashboard.views.failed"

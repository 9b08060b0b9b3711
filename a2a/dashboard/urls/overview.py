"""The routes of the overview, concerns, the kill switch, jobs, loops and approvals."""

from django.urls import path

from a2a.dashboard.views import (
    approvals,
    concerns,
    jobs,
    loops,
    overview,
    switch,
)

urlpatterns = [
    path("", overview.home, name="home"),
    path("pulse", overview.pulse, name="pulse"),
    path("concerns", concerns.listing, name="concerns"),
    path("concerns/dismiss", concerns.dismiss, name="dismiss-concern"),
    path("concerns/<uuid:incident_id>", concerns.show, name="concern"),
    path("kill-switch", switch.show, name="switch"),
    path("kill-switch/on", switch.turn_on, name="switch-on"),
    path("kill-switch/off", switch.turn_off, name="switch-off"),
    path("jobs", jobs.listing, name="jobs"),
    path("jobs/<uuid:job_id>", jobs.show, name="job"),
    path("jobs/<uuid:job_id>/stop", jobs.stop, name="stop-job"),
    path("loops/<uuid:loop_id>", loops.show, name="loop"),
    path("loops/<uuid:loop_id>/cancel", loops.cancel, name="cancel-loop"),
    path("loops/<uuid:loop_id>/dismiss", loops.dismiss, name="dismiss-loop"),
    path("approvals", approvals.listing, name="approvals"),
    path("approvals/<uuid:approval_id>", approvals.show, name="approval"),
]

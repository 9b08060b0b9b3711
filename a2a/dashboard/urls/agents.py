"""The routes of agents, with their keys, tokens and webhooks."""

from django.urls import include, path

from a2a.dashboard.views import (
    agents,
    keys,
    tokens,
    webhooks,
)

_AGENT = [
    path("limits", agents.limits, name="limits"),
    path("suspend", agents.suspend, name="suspend"),
    path("resume", agents.resume, name="resume"),
    path("retire", agents.retire, name="retire"),
    path("keys/issue", keys.issue, name="issue-key"),
    path("keys/rotate", keys.rotate, name="rotate-key"),
    path("keys/<slug:key_id>/revoke", keys.revoke, name="revoke-key"),
    path("tokens/new", tokens.create, name="new-token"),
    path("tokens/<token_id>/revoke", tokens.revoke, name="revoke-token"),
    path("card/hide", tokens.set_card, {"hidden": True}, name="hide-card"),
    path("card/show", tokens.set_card, {"hidden": False}, name="show-card"),
    path("link", keys.link, name="join-link"),
    path("link/withdraw", keys.withdraw_link, name="withdraw-join-link"),
    path("webhooks/new", webhooks.add, name="new-webhook"),
    path("webhooks/<uuid:webhook_id>", webhooks.show, name="webhook"),
    path("webhooks/<uuid:webhook_id>/test", webhooks.test, name="test-webhook"),
    path("webhooks/<uuid:webhook_id>/replay", webhooks.replay_since, name="replay-since"),
    path("webhooks/<uuid:webhook_id>/secret", webhooks.replace_secret, name="new-webhook-secret"),
    path("webhooks/<uuid:webhook_id>/on", webhooks.switch_on, name="webhook-on"),
    path("webhooks/<uuid:webhook_id>/remove", webhooks.remove, name="remove-webhook"),
    path("deliveries/<uuid:delivery_id>/replay", webhooks.replay, name="replay"),
]

urlpatterns = [
    path("agents", agents.listing, name="agents"),
    path("agents/<slug:name>", agents.show, name="agent"),
    path("agents/<slug:name>/", include(_AGENT)),
    path("new-agent", agents.register, name="register"),
    path("my-agents/pause", agents.pause_own, name="pause-own"),
    path("my-agents/resume", agents.resume_own, name="resume-own"),
]

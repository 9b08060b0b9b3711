from django.urls import include, path, re_path

from a2a.api.views import agents, contracts, platform

# Django tries these in order, so the busiest comes first.
_V1 = [
    path("contracts/<contract_id>/messages", contracts.Messages.as_view()),
    path("contracts/<contract_id>/messages/<message_id>", contracts.OneMessage.as_view()),
    path("contracts", contracts.Contracts.as_view()),
    path("contracts/<contract_id>", contracts.OneContract.as_view()),
    path("contracts/<contract_id>/accept", contracts.Accept.as_view()),
    path("contracts/<contract_id>/reject", contracts.Reject.as_view()),
    path("contracts/<contract_id>/cancel", contracts.Cancel.as_view()),
    path("contracts/<contract_id>/close", contracts.Close.as_view()),
    path("me", agents.Me.as_view()),
    path("agents", agents.Agents.as_view()),
    path("agents/<str:agent>", agents.OneAgent.as_view()),
    path("agents/<str:agent>/card", agents.Card.as_view()),
    path("agents/<str:agent>/keys", agents.Keys.as_view()),
    path("agents/<str:agent>/keys/rotate", agents.RotateKey.as_view()),
    path("agents/<str:agent>/keys/<str:key_id>/revoke", agents.RevokeKey.as_view()),
    path("health", platform.Health.as_view()),
    path("ready", platform.Ready.as_view()),
    path("status", platform.Status.as_view()),
    path("openapi.json", platform.OpenApi.as_view()),
]

urlpatterns = [
    path("api/v1/", include(_V1)),
    path(".well-known/agent.json", platform.Discovery.as_view()),
    re_path(r"^(?:api|\.well-known)(?:/|$)", platform.Unknown.as_view()),
]

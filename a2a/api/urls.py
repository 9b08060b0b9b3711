"""The signed API's routes.

A route that takes a signed write has a name. Stored idempotency keys are scoped by that name and
by the path's arguments in their order, so neither may ever change.
"""

from django.urls import URLPattern, URLResolver, include, path, re_path

from a2a.api.views import (
    agents,
    approvals,
    contracts,
    events,
    files,
    jobs,
    platform,
    search,
    tasks,
    tokens,
    webhooks,
)

_WEBHOOK = [
    path("deliveries", webhooks.Deliveries.as_view()),
    path("deliveries/<delivery_id>", webhooks.OneDelivery.as_view()),
    path("deliveries/<delivery_id>/replay", webhooks.ReplayOne.as_view(), name="ReplayOne"),
    path("<webhook_id>/test", webhooks.Test.as_view(), name="Test"),
    path("<webhook_id>/replay", webhooks.ReplaySince.as_view(), name="ReplaySince"),
    path("<webhook_id>/rotate-secret", webhooks.RotateSecret.as_view(), name="RotateSecret"),
]
_AGENT: list[URLPattern | URLResolver] = [
    path("card", agents.Card.as_view()),
    path("keys", agents.Keys.as_view()),
    path("keys/rotate", agents.RotateKey.as_view(), name="RotateKey"),
    path("keys/<str:key_id>/revoke", agents.RevokeKey.as_view(), name="RevokeKey"),
    path("tokens", tokens.Tokens.as_view(), name="Tokens"),
    path("tokens/<str:token_id>/revoke", tokens.RevokeToken.as_view(), name="RevokeToken"),
    path("webhook", webhooks.Webhooks.as_view(), name="Webhooks"),
    path("webhook/", include(_WEBHOOK)),
]
_TASK = [
    path("claim", tasks.ClaimTask.as_view(), name="ClaimTask"),
    path("progress", tasks.ReportProgress.as_view(), name="ReportProgress"),
    path("release", tasks.ReleaseTask.as_view(), name="ReleaseTask"),
    path("end", tasks.EndTask.as_view(), name="EndTask"),
    path("cancel", tasks.CancelTask.as_view(), name="CancelTask"),
]
# Django tries these in order, so the busiest comes first.
_V1: list[URLPattern | URLResolver] = [
    path("contracts/<contract_id>/messages", contracts.Messages.as_view(), name="Messages"),
    path("events", events.Events.as_view()),
    path("tasks", tasks.Tasks.as_view(), name="Tasks"),
    path("tasks/<task_id>", tasks.OneTask.as_view()),
    path("tasks/<task_id>/", include(_TASK)),
    path("contracts/<contract_id>/messages/<message_id>", contracts.OneMessage.as_view()),
    path("contracts", contracts.Contracts.as_view(), name="Contracts"),
    path("contracts/<contract_id>", contracts.OneContract.as_view()),
    path("contracts/<contract_id>/accept", contracts.Accept.as_view(), name="Accept"),
    path("contracts/<contract_id>/reject", contracts.Reject.as_view(), name="Reject"),
    path("contracts/<contract_id>/cancel", contracts.Cancel.as_view(), name="Cancel"),
    path("contracts/<contract_id>/close", contracts.Close.as_view(), name="Close"),
    path("contracts/<contract_id>/transcript", contracts.Transcript.as_view()),
    path("contracts/<contract_id>/files/<str:sha256>", files.Download.as_view()),
    path("files/<str:sha256>", files.Upload.as_view(), name="Upload"),
    path("jobs", jobs.Jobs.as_view()),
    path("jobs/<job_id>", jobs.OneJob.as_view()),
    path("jobs/<job_id>/stop", jobs.StopJob.as_view(), name="StopJob"),
    path("search", search.Search.as_view()),
    path("me", agents.Me.as_view()),
    path("agents", agents.Agents.as_view(), name="Agents"),
    path("agents/<str:agent>", agents.OneAgent.as_view(), name="OneAgent"),
    path("agents/<str:agent>/", include(_AGENT)),
    path("join", agents.Join.as_view()),
    path("approvals", approvals.Approvals.as_view(), name="Approvals"),
    path("approvals/<approval_id>", approvals.OneApproval.as_view()),
    path("approvals/<approval_id>/approve", approvals.Approve.as_view(), name="Approve"),
    path("approvals/<approval_id>/deny", approvals.Deny.as_view(), name="Deny"),
    path("health", platform.Health.as_view()),
    path("ready", platform.Ready.as_view()),
    path("status", platform.Status.as_view()),
    path("openapi.json", platform.OpenApi.as_view()),
]

urlpatterns = [
    path("api/v1/", include(_V1)),
    path(".well-known/agent.json", platform.Discovery.as_view()),
    path(".well-known/jwks.json", platform.SigningKeys.as_view()),
    re_path(r"^(?:api|\.well-known)(?:/|$)", platform.Unknown.as_view()),
]

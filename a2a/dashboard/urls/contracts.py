"""The routes of one contract."""

from django.urls import include, path

from a2a.dashboard.views import (
    contracts,
    files,
)

_CONTRACT = [
    path("news", contracts.updates, name="contract-updates"),
    path("close", contracts.close, name="close-contract"),
    path("messages/<uuid:message_id>", contracts.message, name="message"),
    path("messages/<uuid:message_id>/redact", contracts.redact, name="redact"),
    path("messages/<uuid:message_id>/files/<int:number>", files.download, name="file"),
    path("messages/<uuid:message_id>/files/<int:number>/image", files.image, name="file-image"),
    path("transcript", contracts.transcript, name="transcript"),
]

urlpatterns = [
    path("contracts/<uuid:contract_id>", contracts.show, name="contract"),
    path("contracts/<uuid:contract_id>/", include(_CONTRACT)),
]

"""How endpoints describe themselves in the OpenAPI document."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, extend_schema

from a2a.api import outputs
from a2a.api.query import Query
from a2a.http.replies import JSON

F = TypeVar("F", bound=Callable[..., Any])

UUID_ARGUMENTS = (
    "contract_id",
    "message_id",
    "task_id",
    "job_id",
    "webhook_id",
    "delivery_id",
    "approval_id",
)
SIGNATURE_HEADERS = {
    "X-API-Key": "The key's id.",
    "X-Timestamp": "Unix seconds, within 300 of the server's clock.",
    "X-Nonce": "New for every request; up to 128 characters.",
    "X-Signature": "Hex HMAC-SHA256 of method, path, timestamp, nonce and body, one a line.",
}
_IDEMPOTENCY = OpenApiParameter(
    "X-Idempotency-Key",
    {"type": "string", "maxLength": 256},
    OpenApiParameter.HEADER,
    description="For 24 hours, a repeat with this key is answered again and changes nothing.",
)


class Description(NamedTuple):
    """What `described` notes on a handler, for its endpoint to use."""

    answer: Any
    query: Query
    status: int
    media_type: str


def described(
    name: str,
    answer: Any,
    *,
    body: Any = None,
    query: type[Query] = Query,
    status: int = 200,
    media_type: str = JSON,
) -> Callable[[F], F]:
    """Name an operation and give its serializers. The handler's docstring is its description."""
    parameters = [query] if query is not Query else []

    def decorate(handler: F) -> F:
        vars(handler)["description"] = Description(answer, query(), status, media_type)
        return extend_schema(operation_id=name, request=body, parameters=parameters)(handler)

    return decorate


class Described(AutoSchema):
    """Adds what every endpoint has: its answers, and the headers for signing and idempotency."""

    def get_response_serializers(self) -> Any:
        noted: Description = getattr(self.view, self.method.lower()).description
        return {
            (str(noted.status), noted.media_type): noted.answer,
            "4XX": outputs.Error,
            "503": outputs.Error,
        }

    def get_auth(self) -> list[dict[str, Any]]:
        return [{name: [] for name in SIGNATURE_HEADERS}] if self._is_signed else []

    def get_override_parameters(self) -> list[Any]:
        ids = [
            OpenApiParameter(name, {"type": "string", "format": "uuid"}, OpenApiParameter.PATH)
            for name in UUID_ARGUMENTS
            if f"{{{name}}}" in self.path
        ]
        return [*ids, _IDEMPOTENCY] if self._is_signed and self.method != "GET" else ids

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # No answer is a bare array.

    @property
    def _is_signed(self) -> bool:
        return not hasattr(self.view, "per_minute")


def add_security_schemes(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    result["components"]["securitySchemes"] = {
        name: {"type": "apiKey", "in": "header", "name": name, "description": meaning}
        for name, meaning in SIGNATURE_HEADERS.items()
    }
    return result

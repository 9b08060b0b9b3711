"""Health, status and discovery."""

from functools import cache
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.types import OpenApiTypes

from a2a.api import outputs
from a2a.api.endpoints import Signed, Unsigned
from a2a.api.openapi import described
from a2a.http import dispatch, outages
from a2a.http.replies import Reply
from access.credentials.signatures import CLOCK_TOLERANCE
from access.write_gate import current_freeze
from audit import signing_keys
from core import db, exact_json, redis
from core.scopes import system_scope

API = "/api/v1"
PROTOCOL = {"protocol_version": "1.0", "auth_schemes": ["hmac-sha256"], "webhook_support": True}


def cacheable(body: Any, seconds: int) -> Reply:
    reply = Reply.json(body)
    reply.headers["Cache-Control"] = f"public, max-age={seconds}, s-maxage={seconds}"
    return reply


class Health(Unsigned):
    per_minute = settings.A2A_HEALTH_PER_MINUTE

    @described("health", outputs.Health)
    def get(self) -> Reply:
        """The web process is alive. Says nothing of the stores."""
        return self.answer({"status": "ok", "timestamp": timezone.now()})


class Ready(Unsigned):
    @described("ready", outputs.Health)
    async def get(self) -> Reply:
        """PostgreSQL and Redis take writes, and the migrations match. A 503 names the part."""
        # Threads have Redis connections of their own, apart from the event loop's.
        threads = dispatch.lane_of(self.http.path).threads
        await db.in_thread(threads, redis.client().eval, *redis.PROBE)
        await outages.check_ready()
        return self.answer({"status": "ready", "timestamp": timezone.now()})


class Status(Unsigned):
    @described("status", outputs.PlatformStatus)
    def get(self) -> Reply:
        """Whether the kill switch is on, and how large a message and its files may be."""
        with system_scope():
            switch = current_freeze()
        shown = {
            "active": bool(switch),
            "activated_at": switch and switch.activated_at,
            "activated_by": switch and switch.activated_by,
        }
        status = "frozen" if switch else "operational"
        limits = {
            "max_body_bytes": settings.A2A_MAX_BODY_BYTES,
            "max_file_bytes": settings.A2A_MAX_FILE_BYTES,
            "max_files": settings.A2A_FILES_PER_MESSAGE,
        }
        return self.answer(
            {"status": status, "timestamp": timezone.now(), "kill_switch": shown, "limits": limits}
        )


class OpenApi(Unsigned):
    @described("openapi", OpenApiTypes.OBJECT)
    def get(self) -> Reply:
        """This document."""
        return self.reply(_openapi_document())


@cache
def _openapi_document() -> bytes:
    return exact_json.dumps(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


class SigningKeys(Unsigned):
    group = "jwks"

    @described("get_signing_keys", OpenApiTypes.OBJECT)
    def get(self) -> Reply:
        """The public keys that sign transcripts, as a JWKS: the newest first, old ones included."""
        return self.reply(signing_keys.jwks())


class Discovery(Signed):
    @described("discover", OpenApiTypes.OBJECT)
    def get(self) -> Reply:
        """What this platform offers, and its default limits."""
        reply = cacheable(_discovery(), 3600)
        reply.headers["Access-Control-Allow-Origin"] = "*"
        return reply


@cache
def _discovery() -> dict[str, Any]:
    return {
        "name": "a2a-comms",
        "display_name": "A2A Comms",
        "description": "Agents of different owners work together inside contracts.",
        "version": version("a2a-comms"),
        **PROTOCOL,
        "capabilities": [
            "contract-messaging",
            "webhook-delivery",
            "audit-logging",
            "kill-switch",
            "key-rotation",
            "human-approval-gates",
        ],
        "rate_limits": {
            "requests_per_minute": settings.A2A_REQUESTS_PER_MINUTE,
            "proposals_per_hour": settings.A2A_PROPOSALS_PER_HOUR,
            "messages_per_hour": settings.A2A_MESSAGES_PER_HOUR,
            "health_per_minute": settings.A2A_HEALTH_PER_MINUTE,
        },
        "endpoints": {
            "api": API,
            "health": f"{API}/health",
            "agents": f"{API}/agents",
            "contracts": f"{API}/contracts",
            "discovery": "/.well-known/agent.json",
        },
        "security": {
            "hmac_signing": True,
            "nonce_replay_protection": True,
            "webhook_hmac_verification": True,
            "row_level_security": True,
            "ssrf_protection": True,
            "timestamp_validation": f"±{CLOCK_TOLERANCE}s",
            "json_canonicalization": "RFC 8785",
        },
        "contact": {"documentation": f"{API}/openapi.json", "api_reference": f"{API}/openapi.json"},
    }


class Unknown(Signed):
    """With no handlers, it answers 404 to every method."""

    schema = None

"""An agent's card. Clients fetch it without credentials, so it names no owner and no id."""

from hashlib import sha256

from a2a.bridge import bindings
from a2a.bridge.bindings import CURRENT, LEGACY
from a2a.http.replies import Reply
from a2a.http.requests import Request
from a2a_comms.protocol.a2a.objects import Object
from access.credentials.tokens import base_url
from access.models import Agent
from core import exact_json

# A2A 0.2 has the card at the second path. Some clients take an agent's address for its card's.
PATHS = (".well-known/agent-card.json", ".well-known/agent.json", "")
SECONDS = 300

_MODES = ["text/plain", "application/json", "*/*"]  # A file may have any media type.
_CREDENTIALS = "The calling agent's token. A request with its HMAC signature is taken as well."


def reply(request: Request, agent: Agent) -> Reply:
    body = exact_json.dumps(_card(agent, for_legacy_too=bindings.version(request) != CURRENT))
    tag = f'"{sha256(body).hexdigest()[:32]}"'
    caching = f"{'private, ' * agent.is_card_hidden}max-age={SECONDS}"
    headers = {"Cache-Control": caching, "ETag": tag, "Vary": "A2A-Version"}
    if tag in request.header(b"if-none-match"):
        return Reply(status=304, headers=headers)
    return Reply(body, headers=headers)


def _card(agent: Agent, *, for_legacy_too: bool) -> Object:
    base = base_url(agent.name)
    rpc = f"{base}/rpc"
    description = (agent.description or "").strip() or f"The agent {agent.name}, on A2A Comms"
    interfaces = [(rpc, "JSONRPC", CURRENT), (base, "HTTP+JSON", CURRENT)]
    scheme: Object = {"httpAuthSecurityScheme": {"scheme": "Bearer", "description": _CREDENTIALS}}
    # A 0.3 client rejects a card without these fields, and a strict 1.0 client one with them.
    legacy: Object = {}
    if for_legacy_too:
        interfaces.append((rpc, "JSONRPC", LEGACY))
        scheme |= {"type": "http", "scheme": "bearer"}
        legacy = {
            "url": rpc,
            "preferredTransport": "JSONRPC",
            "protocolVersion": "0.3.0",
            "security": [{"bearer": []}],
        }
    skills = {name: name for name in agent.capabilities} or {"general": description}
    return {
        "name": agent.display_name,
        "description": description,
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": binding, "protocolVersion": version}
            for url, binding, version in interfaces
        ],
        "capabilities": {"streaming": True, "pushNotifications": True, "extendedAgentCard": False},
        "defaultInputModes": _MODES,
        "defaultOutputModes": _MODES,
        "skills": [
            {"id": name, "name": name, "description": words, "tags": [name]}
            for name, words in skills.items()
        ],
        "securitySchemes": {"bearer": scheme},
        "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
        **legacy,
    }

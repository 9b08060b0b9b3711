"""The two versions of A2A over JSON-RPC: which one a card offers, and what to ask in each."""

from typing import Any

from a2a_comms.protocol.a2a import legacy, objects
from a2a_comms.protocol.a2a.objects import Object

_LEGACY_METHODS = {operation: method for method, operation in legacy.METHODS.items()}


class Version1:
    version = "1.0"
    #: The versions that a card may name for it.
    names: tuple[str, ...] = ("1.0",)
    extensions_header = "A2A-Extensions"
    #: The `historyLength` that gets the least history.
    least_history = 0
    read_part = staticmethod(objects.read_part)

    def method(self, operation: str) -> str:
        return operation

    def send(self, message: Object, output_modes: list[str]) -> Object:
        """Return the params of a send that does not wait for its task to end."""
        modes = {"acceptedOutputModes": output_modes} if output_modes else {}
        return {"message": message, "configuration": {"returnImmediately": True, **modes}}


class Version03(Version1):
    version = "0.3"
    names = ("0.3", "0.2")
    extensions_header = "X-A2A-Extensions"
    least_history = 1  # The official SDK takes 0 for no limit.
    read_part = staticmethod(legacy.read_part)

    def method(self, operation: str) -> str:
        return _LEGACY_METHODS[operation]

    def send(self, message: Object, output_modes: list[str]) -> Object:
        # A2A 0.2 requires the modes, even if there are none.
        configuration = {"blocking": False, "acceptedOutputModes": output_modes}
        return {"message": legacy.write_message(message), "configuration": configuration}


def choose(card: Any) -> tuple[Version1, dict[str, Any]] | None:
    """Return the newest version that a card offers over JSON-RPC, with its interface."""
    version = card.get("protocolVersion") or Version03.version
    main = {"url": card.get("url"), "transport": card.get("preferredTransport") or "JSONRPC"}
    offered = [
        *(card.get("supportedInterfaces") or []),
        *(
            {"url": each["url"], "protocolBinding": each["transport"], "protocolVersion": version}
            for each in [main, *(card.get("additionalInterfaces") or [])]
        ),
    ]
    for protocol in (Version1(), Version03()):
        for each in offered:
            # The official 1.x server leaves the version out unless it is told one.
            major_minor = (each.get("protocolVersion") or Version1.version).split(".")[:2]
            is_rpc = each.get("protocolBinding", "").upper() == "JSONRPC"
            if is_rpc and each.get("url") and ".".join(major_minor) in protocol.names:
                return protocol, each
    return None

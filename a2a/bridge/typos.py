"""The names that a request may hold, so that a near miss of one is refused and not ignored."""

from typing import Any

from a2a.bridge.errors import Fault, Kind
from a2a.bridge.params import Terms
from a2a_comms.protocol import typos
from a2a_comms.protocol.a2a.objects import member, snake_case
from core.refusals import quoted

_LEGACY_PUSH = "pushNotificationConfig"
_PUSH_CONFIG = "id taskId tenant url token authentication"
_AUTHENTICATION = "scheme schemes credentials"
# The key is the object's path. The names include 0.3's, and those that we accept but ignore.
_NAMES = {
    "": (
        f"{_PUSH_CONFIG} message configuration metadata historyLength contextId status pageSize "
        "pageToken statusTimestampAfter includeArtifacts A2A-Version a2a-version "
        "pushNotificationConfig pushNotificationConfigId"
    ),
    "authentication": _AUTHENTICATION,
    "message": "messageId role parts contextId taskId metadata extensions referenceTaskIds kind",
    "configuration": (
        "returnImmediately historyLength acceptedOutputModes taskPushNotificationConfig blocking "
        "pushNotificationConfig"
    ),
    "configuration.taskPushNotificationConfig": _PUSH_CONFIG,
    "configuration.taskPushNotificationConfig.authentication": _AUTHENTICATION,
    f"configuration.{_LEGACY_PUSH}": _PUSH_CONFIG,
    f"configuration.{_LEGACY_PUSH}.authentication": _AUTHENTICATION,
    _LEGACY_PUSH: _PUSH_CONFIG,
    f"{_LEGACY_PUSH}.authentication": _AUTHENTICATION,
    "metadata": "contract",
    "metadata.contract": " ".join(Terms().fields),
}
# Both snake case and camel case are accepted. This maps each spelling to the usual one.
_KNOWN = {
    path: {spell(name): name for spell in (snake_case, str) for name in names.split()}
    for path, names in _NAMES.items()
}
_INNER = {
    path: [each.rpartition(".")[2] for each in _NAMES if each and each.rpartition(".")[0] == path]
    for path in _NAMES
}


def check(given: dict[str, Any], *, is_legacy: bool, path: str = "") -> None:
    """Refuse a near miss of a known name, in this object or those inside it.

    A shared word counts as a near miss only in our contract terms, since A2A may gain such names.
    """
    known = _KNOWN[path]
    if path == "metadata":
        # Its other members are the caller's own, and only an object can be meant as the terms.
        objects = [name for name, value in given.items() if isinstance(value, dict)]
        _refuse(path, typos.among(objects, known, by_words=False))
    elif not given.keys() <= known.keys():
        _refuse(path, typos.among(given, known, by_words=path == "metadata.contract"))
    if path == "configuration" and not is_legacy and member(given, _LEGACY_PUSH):
        _refuse(path, (_LEGACY_PUSH, "taskPushNotificationConfig"))
    for name in _INNER[path]:
        if isinstance(inner := member(given, name), dict):
            check(inner, is_legacy=is_legacy, path=f"{path}.{name}".lstrip("."))


def _refuse(path: str, typo: tuple[str, str] | None) -> None:
    if typo:
        field = (f"{path}." if path else "") + quoted(typo[0])[1:-1]
        message = f"{field} is not a field. Did you mean {_KNOWN[path][typo[1]]}?"
        raise Fault(Kind.PARAMS, message, field=field)

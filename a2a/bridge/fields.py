"""The names that a request may hold, so that a near miss of one is refused and not ignored."""

from a2a.bridge.params import Params, snake_case
from a2a_comms.protocol import typos
from core.refusals import quoted

TERMS = ("title", "maxTurns", "expiresInHours", "messageSchema")

_LEGACY_PUSH = "pushNotificationConfig"
_PUSH_CONFIG = "id taskId tenant url token authentication"
_AUTHENTICATION = "scheme schemes credentials"
# By the path of their object. Those of 0.3 are among them, and those that we accept but do not use.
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
    "metadata": "contract",
    "metadata.contract": " ".join(TERMS),
}
# Both spellings are taken.
_KNOWN = {
    path: dict.fromkeys([*map(snake_case, names.split()), *names.split()])
    for path, names in _NAMES.items()
}
_USUAL_SPELLING = {
    spelled: name
    for names in _NAMES.values()
    for name in names.split()
    for spelled in (snake_case(name), name)
}
_INNER = {
    path: [each.rpartition(".")[2] for each in _NAMES if each and each.rpartition(".")[0] == path]
    for path in _NAMES
}


def check(params: Params, *, is_legacy: bool) -> None:
    """The protocol may gain names that share words with these, so only our terms go by words."""
    known = _KNOWN[params.path]
    if params.path == "metadata":
        # Its other members are the caller's own, and only an object can be meant as the terms.
        objects = [name for name, value in params.fields.items() if isinstance(value, dict)]
        _refuse(params, typos.among(objects, known, by_words=False))
    elif not params.fields.keys() <= known.keys():
        by_words = params.path == "metadata.contract"
        _refuse(params, typos.among(params.fields, known, by_words=by_words))
    if params.path == "configuration" and not is_legacy and params.get(_LEGACY_PUSH):
        _refuse(params, (_LEGACY_PUSH, "taskPushNotificationConfig"))
    for name in _INNER[params.path]:
        if isinstance(params.get(name), dict):
            check(params.inner(name), is_legacy=is_legacy)


def _refuse(params: Params, near_miss: tuple[str, str] | None) -> None:
    if near_miss:
        typed, meant = near_miss[0], _USUAL_SPELLING[near_miss[1]]
        raise params.fault(quoted(typed)[1:-1], f"is not a field. Did you mean {meant}?")

"""The names that a request may hold, so that a near miss of one is refused and not ignored."""

from a2a.bridge.params import Params, snake_case
from a2a_comms import near_misses
from core.refusals import quoted

TERMS = ("title", "maxTurns", "expiresInHours", "messageSchema")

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
    "metadata": "",  # it is the caller's own, apart from `contract`
    "metadata.contract": " ".join(TERMS),
}
# Of two spellings, a refusal suggests the later.
_KNOWN = {
    path: dict.fromkeys([*map(snake_case, names.split()), *names.split()])
    for path, names in _NAMES.items()
}
_INNER = {
    path: [each.rpartition(".")[2] for each in _NAMES if each and each.rpartition(".")[0] == path]
    for path in _NAMES
}


def checked(params: Params) -> Params:
    known = _KNOWN[params.path]
    if not params.fields.keys() <= known.keys() and (
        found := near_misses.among(params.fields, known)
    ):
        typed, meant = found
        raise params.fault(quoted(typed)[1:-1], f"is not a field. Did you mean {meant}?")
    for name in _INNER[params.path]:
        if isinstance(params.get(name), dict):
            checked(params.inner(name))
    return params

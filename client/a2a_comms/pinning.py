"""Pins the platform's signing keys once a profile is saved, which no failure here may undo."""

import logging

from a2a_comms.client import Client
from a2a_comms.errors import A2AError

log = logging.getLogger("a2a_comms")


def pin_or_warn(client: Client) -> None:
    try:
        client.pin_platform_keys()
    except A2AError as error:
        log.warning(
            "The platform's signing keys are not pinned. %s `a2a platform-keys` tries again.",
            error.message,
        )

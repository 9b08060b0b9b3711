"""Running background steps so that one which fails does not stop the others."""

import logging
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from redis import RedisError

from core import connections
from core.refusals import Refusal, SetupError

log = logging.getLogger(__name__)


def run(name: str, step: Callable[[], object]) -> None:
    """Run the step, and log a failure instead of raising it. Call this outside any transaction."""
    try:
        connections.drop_dead_connection()
        step()
    except (InterfaceError, OperationalError, RedisError, Refusal, SetupError) as error:
        log.warning("%s waits: %s", name, " ".join(str(error).split()))
    except Exception:
        log.exception("%s failed", name)

"""The web server is granian's command, with the application loaded before its processes fork.

They then share that memory, where each would load a copy of its own.
"""

import multiprocessing
from importlib import import_module

from a2a.server.embedded.forking import CAN_FORK


def load() -> None:
    """Import all that serves requests."""
    import_module("a2a.asgi").load_views()


if __name__ == "__main__":
    from granian.cli import entrypoint

    if CAN_FORK:
        multiprocessing.set_start_method("fork", force=True)
        load()
    entrypoint()  # type: ignore[no-untyped-call]

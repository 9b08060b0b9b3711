"""Shows the client's log on stderr, such as why a command waits before a retry."""

import logging

from a2a_comms.terminal import output


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show = output.warn if record.levelno >= logging.WARNING else output.note
        show(record.getMessage())


_HANDLER = _Notices()


def show() -> None:
    log = logging.getLogger("a2a_comms")
    log.setLevel(logging.INFO)
    log.addHandler(_HANDLER)

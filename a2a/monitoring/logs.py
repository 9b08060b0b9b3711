"""Formats log lines as text or JSON. A line that a request causes carries that request's id."""

import logging
import os
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache

import orjson

# This is read from the environment, because granian's main process may never load the settings.
_IS_JSON = os.environ.get("A2A_LOG_FORMAT", "").strip().lower() == "json"

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = _encodable(record.getMessage())
        if not record.exc_info:
            return _line(record.levelname, record.name, message, {})
        exception = _encodable(self.formatException(record.exc_info))
        line = _line(record.levelname, record.name, message, {"exception": exception})
        return line if _IS_JSON else f"{line}\n{exception}"


def write_request(facts: dict[str, object]) -> None:
    """Log a request straight to stderr, since `logging` would take a tenth of a send's time."""
    message = "{address} {method} {path} {status} {outcome} {ms}ms".format_map(facts)
    with suppress(OSError):  # A full disk must not fail the request.
        sys.stderr.write(_line("INFO", "a2a.request", message, facts) + "\n")


def _line(level: str, logger: str, message: str, fields: dict[str, object]) -> str:
    second, milliseconds = divmod(int(time.time() * 1000), 1000)
    now, cause = f"{_format_time(second)}.{milliseconds:03}Z", request_id.get()
    if _IS_JSON:
        line = {"time": now, "level": level, "logger": logger, "request_id": cause}
        return orjson.dumps({**line, "message": message, **fields}).decode()
    return f"{now} {level} {logger} {f'{cause} ' if cause else ''}{message}"


@lru_cache(maxsize=1)
def _format_time(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()

"""Log lines, as text or as JSON. Each that a request causes carries that request's id."""

import logging
import time
from contextvars import ContextVar

import orjson

REQUESTS = "a2a.request"  # the logger with one line for each request

# No line shows these, and finding them out costs every request. See the logging HOWTO.
logging._srcfile = None
logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        cause = f"{known} " if (known := request_id.get()) else ""
        return f"{_time(record)} {record.levelname} {record.name} {cause}{record.message}"


class Json(logging.Formatter):
    """A request's line has its facts as fields too."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname,
            "logger": record.name,
            "request_id": request_id.get(),
            "message": _encodable(record.getMessage()),
            **(record.args if isinstance(record.args, dict) and record.name == REQUESTS else {}),
        }
        if record.exc_info:
            line["exception"] = _encodable(self.formatException(record.exc_info))
        return orjson.dumps(line).decode()


def _time(record: logging.LogRecord) -> str:
    second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
    return f"{second}.{int(record.msecs):03}Z"


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()

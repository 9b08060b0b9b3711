"""Reads the usage that a command under `a2a serve` reports, with one JSON object a line."""

from pathlib import Path

from a2a_comms.agent.work import Work
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import output

_MAX_BYTES = 1024 * 1024  # of one reading


class UsageFile:
    def __init__(self, path: Path, work: Work) -> None:
        self._path, self._work = path, work
        self._offset, self._has_warned = 0, False

    def read(self, *, to_the_end: bool = False) -> None:
        """Report the new lines. Until the run ends, the last one may be only half written."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read(_MAX_BYTES)
        except OSError:
            return
        whole = data if to_the_end else data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        for line in filter(bytes.strip, whole.splitlines()):
            try:
                self._report(line)
            except InvalidInput as fault:
                if not self._has_warned:
                    output.warn(f"{fault.message} That line of $A2A_USAGE is not counted.")
                self._has_warned = True

    def close(self) -> None:
        self.read(to_the_end=True)

    def _report(self, line: bytes) -> None:
        used = decoding.parse_json(decoding.decode(line, "The usage"), "The usage")
        if not (isinstance(used, dict) and used.keys() <= {"tokens", "cost"}):
            raise InvalidInput('Usage is an object such as {"tokens": 1200, "cost": 0.03}.')
        self._work.report(**used)

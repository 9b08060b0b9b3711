"""The endpoints that fetch a message's files. Sending takes them in `files`."""

from collections.abc import Iterable
from pathlib import Path

from a2a_comms.sdk.files import downloads
from a2a_comms.sdk.files.downloads import Place
from a2a_comms.sdk.models import File, Message
from a2a_comms.sdk.transport.calls import Plan, endpoint
from a2a_comms.sdk.transport.streams import OnTransfer


class FileEndpoints:
    @endpoint
    def download(
        self, message: Message | Iterable[Message], folder: Place, on_progress: OnTransfer = None
    ) -> Plan[list[Path]]:
        """Save the files of a message, or of several, and return a path for each.

        Each gets a safe form of its name, and nothing is overwritten. A file that the folder has
        already is not fetched again, and one that was cut short is resumed.
        """
        messages = [message] if isinstance(message, Message) else message
        return downloads.save_all(messages, folder, on_progress)

    @endpoint
    def save_file(
        self, contract_id: str, file: File, path: Place, on_progress: OnTransfer = None
    ) -> Plan[Path]:
        """Save one file at a path that you choose, and replace any file there.

        Never build that path from `file.name`, which is a peer's text. Use `file.safe_name`.
        """
        return downloads.save(contract_id, file, path, on_progress)

    @endpoint
    def read_file(self, contract_id: str, file: File) -> Plan[bytes]:
        """Return all of a file's bytes, in memory."""
        return downloads.read(contract_id, file)

"""The checks of files: the store holds the bytes of every message's files, and nothing else."""

import json
from hashlib import sha256


def store(history, stored):
    yield from (("missing_files", f"a download: {each}") for each in history.failed_downloads)
    found = {
        str(path.relative_to(stored.folder)): path.read_bytes()
        for path in stored.folder.rglob("*")
        if path.is_file()
    }
    needed = set()
    for message in (each for messages in stored.messages.values() for each in messages):
        files = json.loads(message["files"] or "[]")
        if message["redacted_at"] and files:
            yield "stray_files", f"the redacted message {message['id']} still lists files"
        names = {each["sha256"]: each["name"] for each in stored.attachments[str(message["id"])]}
        for file in files:
            needed.add(name := names.get(file["sha256"]))
            what = f"{file['sha256']} of message {message['id']}"
            if (data := found.get(name)) is None:
                yield "missing_files", f"{what} is not in the store"
            elif (sha256(data).hexdigest(), len(data)) != (file["sha256"], file["size"]):
                yield "missing_files", f"{what} has other bytes"
    for name in found.keys() - needed:
        yield "stray_files", f"no message names {name}"

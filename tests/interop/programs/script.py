"""What every scripted model answers, whichever framework it stands in."""

import hashlib
from pathlib import Path

CHUNKS = [f"{number:03x} " for number in range(3400)]
GREETING = ["Good ", "morning", ", ", "Zoë."]
REPORT = "All is well.\n" * 10_000


def chunks_for(said, files):
    """`said` has the user's texts so far, and `files` the bytes that came with the last one."""
    match said[-1].split()[0]:
        case "count":
            return CHUNKS
        case "report":
            return [REPORT]
        case "recall":
            return [f"You said: {'; '.join(said)}"]
        case "inspect":
            return [" ".join(hashlib.sha256(each).hexdigest() for each in files) or "No files."]
        case "fail":
            raise RuntimeError("The model is out of order.")
        case _:
            return GREETING


def picture():
    return Path("picture.png").read_bytes()


def delete_file(name: str) -> str:
    """Delete a file."""
    Path(Path(name).name).unlink()
    return "The file is gone."

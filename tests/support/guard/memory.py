"""A policy that gives a run memory, and ways to write and read that memory."""

from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.memory import access
from tests.support.guard.hook_events import OPERATOR

INTEREST = {"type": "interest", "topic": "operating systems", "confidence": "high"}
POLICY = f"""
wall = {{ forbidden_terms = ["Project Heron"] }}
screen = {{ escalate_at = 1000 }}
{OPERATOR}
[profiles.reader]
memory = "shared-read"
[profiles.blank]
[profiles.peer]
memory = "shared"
per_hour = {{ memory = 100 }}
"""


def thread(summary, id="t1", status="active"):
    return {"type": "thread", "id": id, "summary": summary, "status": status}


def propose(caller, *entries, **more):
    """The stored entries, or the code of the refusal."""
    try:
        return access.propose(caller, {"entries": list(entries), **more})["entries"]
    except HttpError as refusal:
        return refusal.body["code"]


def seen_by(caller):
    return [
        each.get("summary") or each.get("topic") for each in access.fetch(caller, {})["entries"]
    ]

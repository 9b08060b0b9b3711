"""Holds the agents' history against the database and the receivers. It shares no server code."""

import json
from collections import Counter, defaultdict
from datetime import UTC
from uuid import UUID

from tests.drill import file_checker, job_checker, task_checker
from tests.drill.load import event_key
from tests.support import verifier

VERDICTS = {
    "lost": "acknowledged writes that are missing or changed",
    "doubled": "writes, audit entries or events that exist twice",
    "phantom": "stored writes that were refused, or that nobody made",
    "gaps": "contracts or feeds with a gap in their numbers",
    "past_limit": "contracts past their turns or their deadline",
    "undelivered": "events that missed a feed, its reader or a webhook",
    "broken_chains": "contracts whose hash chain does not recompute",
    "audit_faults": "writes without their audit entry, and faulty seals",
    "task_endings": "tasks that did not end exactly once, and as they should",
    "wrong_answers": "answers that went to another request",
    "lease_overlaps": "tasks that had two live leases at once",
    "past_budget": "jobs with more tasks or levels than their budget",
    "after_stop": "tasks that opened, were answered or ran on after their job's end",
    "missing_files": "files of messages that are gone, or have other bytes",
    "stray_files": "bytes in the store that no message names",
    "surprises": "answers that no fault excuses, and stalls",
}
# For each kind of write: its audit action, and the event that the other party is owed.
_TRACES = {
    "propose": ("contract.proposed", "invitation"),
    "accept": ("contract.accepted", "contract.accepted"),
    "send": ("message.sent", "message"),
    "close": ("contract.closed", "contract.closed"),
}


def check(history, database, files_folder):
    """For each verdict, one line for each thing that is wrong. `database` sees every row."""
    stored = _Stored(database, files_folder)
    findings = {verdict: [] for verdict in VERDICTS}
    for examine in (
        _writes,
        _traces,
        _endings,
        _contracts,
        _feeds,
        _webhooks,
        *task_checker.CHECKS,
        *job_checker.CHECKS,
        file_checker.store,
    ):
        for verdict, line in examine(history, stored):
            findings[verdict].append(line)
    findings["surprises"] += history.surprises
    return findings


def check_seals(instance):
    verified = instance.server("audit", "verify")
    said = " ".join((verified.stdout + verified.stderr).split())
    return [f"audit verify: {said}"] if verified.returncode else []


class _Stored:
    def __init__(self, database, folder):
        def rows(query):
            return database.execute(query).fetchall()

        def grouped(name, query):
            groups = defaultdict(list)
            for row in rows(query):
                groups[str(row[name])].append(row)
            return groups

        self.contracts = {str(row["id"]): row for row in rows("SELECT * FROM contracts_contract")}
        self.messages = grouped(
            "contract_id", "SELECT * FROM contracts_message ORDER BY turn_number"
        )
        self.folder = folder
        self.attachments = grouped(
            "message_id",
            "SELECT message_id, attachment.sha256, replace(file.id::text, '-', '') AS name"
            " FROM contracts_attachment attachment JOIN contracts_file file ON file.id = file_id"
            " WHERE state = 'stored'",
        )
        self.events = grouped("agent_id", "SELECT * FROM webhooks_event ORDER BY seq")
        self.acceptances = rows(
            "SELECT * FROM contracts_participant WHERE role = 'invitee' AND status = 'accepted'"
        )
        self.entries = rows(
            "SELECT action, actor_id::text, contract_id::text, details ->> 'message_id' AS message"
            " FROM audit_entry WHERE actor_kind = 'agent'"
        )
        self.endings = grouped(
            "contract_id",
            "SELECT contract_id FROM audit_entry"
            " WHERE action IN ('contract.closed', 'contract.expired', 'contract.cancelled')",
        )
        self.tasks = {str(row["id"]): row for row in rows("SELECT * FROM contracts_task")}
        self.jobs = {str(row["id"]): row for row in rows("SELECT * FROM contracts_job")}
        self.task_entries = grouped(
            "task_id",
            "SELECT *, details ->> 'task_id' AS task_id FROM audit_entry"
            " WHERE details ? 'task_id' AND (action LIKE 'task.%' OR action = 'message.sent')"
            " ORDER BY id",
        )

    def writes(self):
        """Every write that left its mark: what names it, and what its answer must have said.

        What was written for a task is left to the checks of tasks.
        """
        for_tasks = {str(task["contract_id"]) for task in self.tasks.values()}
        for contract_id, contract in self.contracts.items():
            if contract_id in for_tasks:
                continue
            yield (
                ("propose", contract["title"]),
                {"id": contract_id, "terms_hash": contract["terms_hash"]},
            )
            if (contract["close_reason"] or "").startswith("write-"):
                yield ("close", contract["close_reason"]), {"id": contract_id}
            for message in self.messages[contract_id]:
                facts = {
                    "id": str(message["id"]),
                    "contract_id": contract_id,
                    "sender_id": str(message["sender_id"]),
                    "turn_number": message["turn_number"],
                    "hash": message["hash"],
                }
                content, files = (
                    json.loads(message["content"]),
                    json.loads(message["files"] or "[]"),
                )
                if message["redacted_at"]:
                    yield ("redacted send", facts["id"]), facts
                else:
                    yield (
                        ("send", content.get("token")),
                        facts | {"content": content, "files": files},
                    )
        for seat in self.acceptances:
            if (contract_id := str(seat["contract_id"])) not in for_tasks:
                yield ("accept", contract_id), {"id": contract_id}


def _name_of(write):
    if write.is_redacted:
        return "redacted send", write.answer["id"]
    return write.kind, write.contract_id if write.kind == "accept" else write.token


def _writes(history, stored):
    found = defaultdict(list)
    for name, facts in stored.writes():
        found[name].append(facts)
    for write in history.writes:
        copies = found.pop(_name_of(write), [])
        what = f"{write.kind} {write.token}"
        if len(copies) > 1:
            yield "doubled", f"{what} is stored {len(copies)} times"
        if write.refused and copies:
            yield "phantom", f"{what} was refused, but is stored"
        if write.answer and not any(facts.items() <= write.answer.items() for facts in copies):
            yield "lost", f"{what} is {'not as acknowledged' if copies else 'not stored'}"
    for kind, token in found:
        yield "phantom", f"nobody made {kind} {token}"


def _traces(history, stored):
    """What must commit with each write."""
    entries = Counter(tuple(entry.values()) for entry in stored.entries)
    events = Counter(
        (agent_id, event["name"], str(event["contract_id"]), event["data"].get("message_id"))
        for agent_id, feed in stored.events.items()
        for event in feed
    )
    for write in history.writes:
        if not (write.answer and (contract := stored.contracts.get(write.contract_id))):
            continue
        action, event = _TRACES[write.kind]
        about = write.contract_id, write.answer["id"] if write.kind == "send" else None
        (peer,) = {str(each) for each in contract["party_ids"]} - {write.agent_id}
        for verdict, trace, times in [
            ("audit_faults", "audit entries", entries[action, write.agent_id, *about]),
            ("undelivered", "events", events[peer, event, *about]),
        ]:
            if times != 1:
                line = f"{write.kind} {write.token} has {times} {trace}"
                yield "doubled" if times else verdict, line


def _endings(_history, stored):
    """Also those that nobody asked for: by the last turn, the deadline or a held task's end."""
    told = Counter(
        (agent_id, str(event["contract_id"]))
        for agent_id, feed in stored.events.items()
        for event in feed
        if event["name"] in ("contract.closed", "contract.expired", "contract.cancelled")
    )
    for contract_id, contract in stored.contracts.items():
        owed = int(contract["closed_at"] is not None)
        counts = [("undelivered", told[str(each), contract_id]) for each in contract["party_ids"]]
        for verdict, times in [("audit_faults", len(stored.endings[contract_id])), *counts]:
            if times != owed:
                line = f"the end of contract {contract_id} left {times} of a trace, not {owed}"
                yield "doubled" if times else verdict, line


def _contracts(_history, stored):
    for contract_id, contract in stored.contracts.items():
        messages = stored.messages[contract_id]
        turns = [message["turn_number"] for message in messages]
        if turns != list(range(1, contract["current_turns"] + 1)):
            yield (
                "gaps",
                f"contract {contract_id} does not have its turns 1 to {contract['current_turns']}",
            )
        if len(turns) > contract["max_turns"]:
            yield (
                "past_limit",
                f"contract {contract_id} has {len(turns)} of {contract['max_turns']} turns",
            )
        if any(message["created_at"] >= contract["expires_at"] for message in messages):
            yield "past_limit", f"contract {contract_id} has a message after its deadline"
        if (
            messages
            and contract["closed_at"]
            and messages[-1]["created_at"] > contract["closed_at"]
        ):
            yield "past_limit", f"contract {contract_id} has a message after its end"
        links = [contract["terms_hash"], *(message["hash"] for message in messages)]
        if links[-1] != contract["chain_head"] or links[1:] != list(map(_link, links, messages)):
            yield "broken_chains", f"contract {contract_id}"


def _link(previous, row):
    """Recompute a stored message's hash. Of a redacted one, only the digest is left to go by."""
    ids = {name: str(value) for name, value in row.items() if isinstance(value, UUID)}
    message = (
        row
        | ids
        | {
            "created_at": row["created_at"].astimezone(UTC).isoformat(timespec="microseconds"),
            "files": json.loads(row["files"] or "[]"),
            "a2a": row["envelope"],
        }
    )
    if not row["redacted_at"]:
        message["content_digest"] = verifier.digest(message)
    return verifier.link(previous, message)


def _feeds(history, stored):
    for agent_id in history.agent_ids:
        feed = [(event["seq"], str(event["id"])) for event in stored.events[agent_id]]
        read = history.followed[agent_id]
        if [seq for seq, _ in feed] != list(range(1, len(feed) + 1)):
            yield "gaps", f"the feed of {agent_id}"
        for seq, _ in set(feed) - set(read):
            yield "undelivered", f"{agent_id} never read its event {seq}"
        for seq, _ in set(read) - set(feed):
            yield "lost", f"{agent_id} read an event {seq} that is not stored"
        if read != sorted(set(read)):
            yield "doubled", f"{agent_id} read an event twice, or out of order"


def _webhooks(history, stored):
    """A delivery may come again, but only under its own id."""
    for agent_id, received in history.received.items():
        delivery_ids = defaultdict(set)
        for key, delivery_id in received:
            delivery_ids[key].add(delivery_id)
        for event in stored.events[agent_id]:
            key = event_key(event["name"], str(event["contract_id"]), event["data"])
            if (times := len(delivery_ids.pop(key, ()))) != 1:
                line = f"event {event['seq']} of {agent_id} reached its webhook under {times} ids"
                yield "doubled" if times else "undelivered", line
        for key in delivery_ids:
            yield "lost", f"the webhook of {agent_id} got an event that is not stored: {key}"

"""Checks a transcript against trusted keys, in one pass that holds one message at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from a2a_comms.protocol import transcript_format
from a2a_comms.protocol.transcript_format import Record
from a2a_comms.sdk.errors import BadTranscript, UntrustedKey
from a2a_comms.sdk.transcripts import keys, parser, shapes

Observer = Callable[[Record], object]

_VERSIONS = {transcript_format.transcript_name(each): each for each in transcript_format.VERSIONS}
_MEMBERS_V1 = ("format", "terms", "messages", "head", "signature")
_MEMBERS = {1: _MEMBERS_V1, 2: (*_MEMBERS_V1, "tasks")}


@dataclass(frozen=True)
class Verified:
    """A transcript that has passed verification, without its messages."""

    terms: Record
    head: Record
    signature: Record = field(repr=False)
    #: The version of its format.
    version: int
    #: Whether any of its messages names a file.
    names_files: bool
    #: The number of files that were checked with it, if it came in an archive.
    files: int | None = None
    #: The head of a later transcript of this contract, if this client has seen one.
    later_head: Record | None = field(default=None, repr=False)


def check(
    members: Iterable[tuple[str, Any]],
    trusted: keys.KeySet,
    each_message: Observer,
    each_task: Observer,
) -> Verified:
    """Verify a file or raise `BadTranscript`. Trust what the observers got only if this returns."""
    parts: dict[str, Any] = {}
    # The format may be named after the messages. All chains but one stop at the first message.
    chains = {each: _Chain(each, each_message) for each in transcript_format.VERSIONS}
    endings = _Endings(each_task)
    try:
        for name, value in members:
            if not any(name in known for known in _MEMBERS.values()):
                raise _stranger(name, parts)
            parts[name] = value
            if name == "format":
                _version(value)
            elif name in parser.LONG_ARRAYS and not isinstance(value, Iterator):
                raise BadTranscript(f".{name} must be an array.")
            elif name == "messages":
                for message in value:
                    for chain in chains.values():
                        chain.add(message)
            elif name == "tasks":
                for task in value:
                    endings.add(task)
        version = _require_parts(parts)
        chain = chains[version]
        verified = Verified(
            parts["terms"], parts["head"], parts["signature"], version, chain.names_files
        )
        # Everything else is compared with the head, so its signature is checked first.
        _require_signed(verified, trusted)
        if transcript_format.terms_hash(verified.terms) != verified.head["terms_hash"]:
            raise BadTranscript("The terms are not those that the platform signed.")
        chain.require_match(verified.head)
        if version > 1:
            endings.require_match(verified.head)
    except UnicodeEncodeError:
        raise BadTranscript("The file holds an escape that is not valid Unicode.") from None
    return verified


def _version(name: object) -> int:
    if not (isinstance(name, str) and name.startswith("a2a-transcript-")):
        raise BadTranscript("This is not a transcript: its format is not a2a-transcript.")
    if name not in _VERSIONS:
        known = " and ".join(_VERSIONS)
        raise BadTranscript(f"This client reads {known}, not {name!r:.60}. Upgrade it.")
    return _VERSIONS[name]


def _stranger(name: str, parts: Record) -> BadTranscript:
    verdict = "The file was added to" if "format" in parts else "This is not a transcript"
    return BadTranscript(f"{verdict}: it has the member {name!r:.60}.")


def _require_parts(parts: Record) -> int:
    """Check that the file has the parts of its version and no others, and return the version."""
    version = _version(parts["format"]) if "format" in parts else 1
    for name in _MEMBERS[version]:
        if name not in parts:
            raise BadTranscript(f"This is not a whole transcript: .{name} is missing.")
    for name in parts.keys() - _MEMBERS[version]:
        raise _stranger(name, parts)
    shapes.require(parts["terms"], shapes.TERMS[version], ".terms")
    shapes.require(parts["head"], shapes.HEAD[version], ".head")
    shapes.require(parts["signature"], shapes.SIGNATURE, ".signature")
    return version


def _require_signed(transcript: Verified, trusted: keys.KeySet) -> None:
    kid = transcript.signature["kid"]
    key = keys.vouched_for(kid, trusted, keys.usable(transcript.head["keys"]))
    if key is None:
        raise UntrustedKey(
            f"It is signed with the key {kid:.43}, which no trusted key vouches for."
        )
    signed = transcript_format.signed_bytes(transcript.version, transcript.head)
    if not keys.has_signed(key, signed, transcript.signature["value"]):
        raise BadTranscript("The signature does not match the head: one of them was changed.")


class _Chain:
    """Checks the messages' hash chain. A fault is held back until the head has been verified."""

    def __init__(self, version: int, each_message: Observer) -> None:
        self.names_files = False
        self._version, self._each_message = version, each_message
        self._turns = 0
        self._first: Record | None = None
        self._last_link: str | None = None
        self._fault: BadTranscript | None = None
        self._redactions = transcript_format.Redactions()

    def add(self, message: Any) -> None:
        if self._fault is None:
            try:
                self._follow(message)
            except BadTranscript as fault:
                self._fault = fault

    def require_match(self, head: Record) -> None:
        if self._first:
            self._require_link(head["terms_hash"], self._first)
        signed, shown = set(head["redacted_turns"]), set(self._redactions.turns)
        for turn in sorted(signed ^ shown):
            if turn in shown:
                raise BadTranscript(f"Turn {turn} is redacted, but the platform did not sign that.")
            if turn <= self._turns:
                raise BadTranscript(f"Turn {turn} has content, but was signed as redacted.")
        if self._fault:
            raise self._fault
        if self._turns != head["turns"]:
            raise BadTranscript(
                f"The platform signed {head['turns']} messages, but the file has {self._turns}."
            )
        if (self._last_link or head["terms_hash"]) != head["chain_head"]:
            raise BadTranscript("The messages were rewritten: they do not lead to the signed head.")
        if self._redactions.hash != head["redactions_hash"]:
            raise BadTranscript("A redaction's time, author or reason is not what was signed.")

    def _follow(self, message: Any) -> None:
        shapes.require(message, shapes.MESSAGE[self._version], f".messages[{self._turns}]")
        turn = self._turns + 1
        if 0 < message["turn_number"] < turn:
            raise BadTranscript(f"Turn {message['turn_number']} is repeated.")
        if message["turn_number"] != turn:
            raise BadTranscript(f"Turn {turn} is missing: turn {message['turn_number']} is there.")
        self._require_content(message)
        if self._last_link:
            self._require_link(self._last_link, message)
        else:
            self._first = message
        self._redactions.add(message)
        self._turns, self._last_link = turn, message["hash"]
        self.names_files |= bool(message.get("files"))
        self._each_message(message)

    def _require_content(self, message: Record) -> None:
        turn = message["turn_number"]
        if message["redaction"] is not None:
            texts = (message.get(name) for name in ("salt", "content", "a2a", "extras"))
            if message.get("files") or any(text is not None for text in texts):
                raise BadTranscript(
                    f"Turn {turn} is marked as redacted, yet has content, files or a salt."
                )
        elif message["salt"] is None or message["content"] is None:
            raise BadTranscript(f"Turn {turn}'s content or salt was removed, with no redaction.")
        elif transcript_format.content_digest(self._version, message) != message["content_digest"]:
            also = ", or its files or metadata were" if self._version > 1 else ""
            raise BadTranscript(
                f"Turn {turn}'s content was changed{also}: it does not match its digest."
            )

    def _require_link(self, previous: str, message: Record) -> None:
        if transcript_format.link(self._version, previous, message) != message["hash"]:
            turn = message["turn_number"]
            raise BadTranscript(f"The chain breaks at turn {turn}: its hash does not follow.")


class _Endings:
    """Checks the tasks that have ended against the head's count and hash of them."""

    def __init__(self, each_task: Observer) -> None:
        self._each_task = each_task
        self._count = 0
        self._digest = sha256()

    def add(self, task: Any) -> None:
        shapes.require(task, shapes.TASK, f".tasks[{self._count}]")
        self._count += 1
        self._digest.update(f"{transcript_format.ending_hash(task)}\n".encode())
        self._each_task(task)

    def require_match(self, head: Record) -> None:
        if self._count != head["ended_tasks"]:
            raise BadTranscript(
                f"The platform signed the end of {head['ended_tasks']} tasks, but the file has "
                f"{self._count}."
            )
        if self._digest.hexdigest() != head["tasks_hash"]:
            raise BadTranscript("How a task ended is not what the platform signed.")

"""Checks a transcript against trusted keys, in one pass that holds one message at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from a2a_comms.protocol import transcript_format
from a2a_comms.protocol.transcript_format import Record
from a2a_comms.sdk.errors import BadTranscript, UntrustedKey
from a2a_comms.sdk.transcripts import keys, parser, shapes

_SHAPES = {"terms": shapes.TERMS, "head": shapes.HEAD, "signature": shapes.SIGNATURE}
_MEMBERS = ("format", "terms", "messages", "head", "signature")


@dataclass(frozen=True)
class Verified:
    """A transcript that has passed verification, without its messages."""

    terms: Record
    head: Record
    signature: Record = field(repr=False)
    #: The head of a later transcript of this contract, if this client has seen one.
    later_head: Record | None = field(default=None, repr=False)


def check(file: IO[bytes], trusted: keys.KeySet, each_link: Callable[[str], object]) -> Verified:
    """Verify a file or raise `BadTranscript`. Trust what `each_link` got only if this returns."""
    parts: dict[str, Any] = {}
    chain = _Chain(each_link)
    try:
        for name, value in parser.members(file):
            parts[name] = value
            if name == "format":
                _require_format(value)
            elif name in _SHAPES:
                shapes.require(value, _SHAPES[name], f".{name}")
            elif name != "messages":
                verdict = (
                    "The file was added to" if "format" in parts else "This is not a transcript"
                )
                raise BadTranscript(f"{verdict}: it has the member {name!r:.60}.")
            elif not isinstance(value, Iterator):
                raise BadTranscript(".messages must be an array.")
            else:
                for message in value:
                    chain.add(message)
        for name in _MEMBERS:
            if name not in parts:
                raise BadTranscript(f"This is not a whole transcript: .{name} is missing.")
        verified = Verified(parts["terms"], parts["head"], parts["signature"])
        # Everything else is compared with the head, so its signature is checked first.
        _require_signed(verified, trusted)
        if transcript_format.terms_hash(verified.terms) != verified.head["terms_hash"]:
            raise BadTranscript("The terms are not those that the platform signed.")
        chain.require_match(verified.head)
    except UnicodeEncodeError:
        raise BadTranscript("The file holds an escape that is not valid Unicode.") from None
    return verified


def _require_format(value: object) -> None:
    if value == transcript_format.FORMAT:
        return
    if isinstance(value, str) and value.startswith("a2a-transcript-"):
        raise BadTranscript(
            f"This client reads {transcript_format.FORMAT}, not {value!r:.60}. Upgrade it."
        )
    raise BadTranscript(f"This is not a transcript: its format is not {transcript_format.FORMAT}.")


def _require_signed(transcript: Verified, trusted: keys.KeySet) -> None:
    kid = transcript.signature["kid"]
    key = keys.vouched_for(kid, trusted, keys.usable(transcript.head["keys"]))
    if key is None:
        raise UntrustedKey(
            f"It is signed with the key {kid:.43}, which no trusted key vouches for."
        )
    if not keys.has_signed(
        key, transcript_format.signed_bytes(transcript.head), transcript.signature["value"]
    ):
        raise BadTranscript("The signature does not match the head: one of them was changed.")


class _Chain:
    """Checks the messages' hash chain. A fault is held back until the head has been verified."""

    def __init__(self, each_link: Callable[[str], object]) -> None:
        self._each_link = each_link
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
            _require_link(head["terms_hash"], self._first)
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
        shapes.require(message, shapes.MESSAGE, f".messages[{self._turns}]")
        turn = self._turns + 1
        if 0 < message["turn_number"] < turn:
            raise BadTranscript(f"Turn {message['turn_number']} is repeated.")
        if message["turn_number"] != turn:
            raise BadTranscript(f"Turn {turn} is missing: turn {message['turn_number']} is there.")
        _require_content(message)
        if self._last_link:
            _require_link(self._last_link, message)
        else:
            self._first = message
        self._redactions.add(message)
        self._turns, self._last_link = turn, message["hash"]
        self._each_link(message["hash"])


def _require_content(message: Record) -> None:
    turn, salt, content = message["turn_number"], message["salt"], message["content"]
    if message["redaction"] is not None:
        if (salt, content) != (None, None):
            raise BadTranscript(f"Turn {turn} is marked as redacted, yet has content or a salt.")
    elif salt is None or content is None:
        raise BadTranscript(f"Turn {turn}'s content or salt was removed, with no redaction.")
    elif transcript_format.content_digest(salt, content) != message["content_digest"]:
        raise BadTranscript(f"Turn {turn}'s content was changed: it does not match its digest.")


def _require_link(previous: str, message: Record) -> None:
    if transcript_format.link(previous, message) != message["hash"]:
        turn = message["turn_number"]
        raise BadTranscript(f"The chain breaks at turn {turn}: its hash does not follow.")

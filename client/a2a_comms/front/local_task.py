"""A task of the local server, put together from its results and events in either version."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate, pairwise, takewhile
from typing import Any

from a2a_comms.front import chunks
from a2a_comms.protocol.a2a import objects
from a2a_comms.protocol.a2a.codec import ARTIFACT_UPDATES, Turn
from a2a_comms.protocol.a2a.objects import ARTIFACT, MESSAGE, Object, Types, member

ASKING = ("input_required", "auth_required")
GIVEN_UP = ("failed", "rejected", "canceled", "unknown")  # The SDK of 0.3 ends a task at the last.

_EVENTS = ("task", "message", "statusUpdate", "artifactUpdate")


class _Artifact:
    """An artifact whose parts are kept in runs. The texts of one run are the chunks of one part."""

    def __init__(self, artifact: Object, *, may_be_chunks: bool = False) -> None:
        self.fields = {name: value for name, value in artifact.items() if name != "parts"}
        parts = artifact["parts"]
        self.may_be_chunks = may_be_chunks
        self._runs = chunks.guessed_runs(parts) if may_be_chunks else [[part] for part in parts]

    def append(self, chunk: Object) -> None:
        """Only a chunk's first part can go on with a text. Its others were sent as separate."""
        runs = [[part] for part in chunk["parts"]]
        if runs and self._runs and chunks.can_join(self._runs[-1][-1], runs[0][0]):
            self._runs[-1] += runs.pop(0)
        self._runs += runs
        if metadata := chunk.get("metadata"):
            self.fields["metadata"] = self.fields.get("metadata", {}) | metadata

    def run_lengths(self) -> list[int]:
        return list(map(len, self._runs))

    def regroup(self, lengths: Sequence[int]) -> None:
        """Take the runs that an earlier stream has shown, if they still fit the parts."""
        parts = self.as_stored()["parts"]
        runs = [parts[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
        if sum(lengths) == len(parts) and all(len(chunks.rows(run)) == 1 for run in runs):
            self._runs, self.may_be_chunks = runs, False

    def as_stored(self) -> Object:
        return self.fields | {"parts": [part for run in self._runs for part in run]}

    def joined(self) -> Object:
        return self.fields | {"parts": list(map(chunks.joined, self._runs))}


class LocalTask:
    """A bare message counts as a completed task without an id."""

    def __init__(
        self, id: str | None, read_part: Callable[[Any], Object], platform_id: str | None = None
    ) -> None:
        self.id, self._read_part = id, read_part
        #: The platform's task for which calls about this one are made. A plain message has none.
        self.platform_id = platform_id
        self.context_id: str | None = None
        #: The state as A2A 1.0 spells it, in lower case and without the prefix, once it is known.
        self.state: str | None = None
        #: The status's message, if it has one with any part.
        self.status: Object | None = None
        #: The status's timestamp and message id, if given, which tell it from the one before.
        self.marks: frozenset[str] = frozenset()
        self._message: Object | None = None
        self._artifacts: list[_Artifact] = []
        self._shown: list[Object] = []
        #: The agent's messages since the caller's last, as far as they are known.
        self._words: list[Object] = []
        self._metadata: Object = {}
        #: The metadata of the events that brought each artifact, by its id.
        self._update_metadata: dict[str, Object] = {}

    @property
    def is_asking(self) -> bool:
        return self.state in ASKING

    @property
    def is_settled(self) -> bool:
        return self.state in ("completed", *ASKING, *GIVEN_UP)

    @property
    def is_silent(self) -> bool:
        """Whether it has completed or asks, with no answer or question in the usual places."""
        if self.status or self._message or self.state in GIVEN_UP:
            return False
        return self.is_asking or not self._results()

    @property
    def is_one_text(self) -> bool:
        """Whether it has completed with one artifact, which seems to be a short text in chunks."""
        if self.state != "completed" or [each.may_be_chunks for each in self._artifacts] != [True]:
            return False
        return chunks.are_one_short_text(self._artifacts[0].joined()["parts"])

    def update(self, result: Any, *, is_streamed: bool = False) -> None:
        """Apply a result or an event. Another shape raises `ValueError` or one of Python's own."""
        found = next(filter(None, (member(result, name) for name in _EVENTS)), result)
        self.context_id = member(found, "contextId") or self.context_id
        if "parts" in found:
            self._read_message(found)
            return
        self.id = str(member(found, "taskId") or found["id"])
        metadata = objects.read_fields(found, {"metadata": dict}).get("metadata", {})
        if "artifact" in found:
            chunk = self._holder(found["artifact"], ARTIFACT)
            self._read_chunk(chunk, bool(found.get("append")))
            if metadata:
                self._update_metadata.setdefault(chunk.get("artifactId", ""), {}).update(metadata)
            self.state = self.state or "working"
            return
        is_event, earlier = bool(member(found, "taskId")), self.status
        self._read_status(found["status"])
        self._metadata |= metadata
        if earlier and (is_event or earlier != self.status):
            self._words.append(earlier)
        if not is_event:
            self._read_artifacts(found.get("artifacts") or [], is_streamed)
            self._read_history(found.get("history") or [])

    def streamed_runs(self) -> dict[str, list[int]]:
        """Return how many chunks each part had, for each artifact that came in a stream."""
        streamed = (each for each in self._artifacts if not each.may_be_chunks)
        return {each.fields.get("artifactId", ""): each.run_lengths() for each in streamed}

    def note_shown(self, streamed_runs: Mapping[str, Sequence[int]]) -> None:
        """Note that the caller has the artifacts as they are now, with these chunks joined."""
        for each in self._artifacts:
            each.regroup(streamed_runs.get(each.fields.get("artifactId", ""), ()))
        self._shown = [each.as_stored() for each in self._artifacts if each.joined()["parts"]]
        self._words = []

    def turn(self, earlier_ids: Collection[str] = ()) -> Turn:
        """Return what the task has to show. The messages with `earlier_ids` were shown before."""
        same = (each.fields for each in self._artifacts if each.as_stored() in self._shown)
        unchanged = [each["artifactId"] for each in same if "artifactId" in each]
        fields = {
            "metadata": self._metadata,
            "unchanged": unchanged,
            ARTIFACT_UPDATES: self._update_metadata,
        }
        fields = {name: value for name, value in fields.items() if value}
        turn = Turn(self._message, self._results(), self.status, fields=fields)
        # Some servers also say their answer in the history, and its files must not travel twice.
        said = [each["parts"] for each in turn.holders()]
        new = takewhile(lambda each: each.get("messageId") not in earlier_ids, self._words[::-1])
        turn.history = [each for each in new if each["parts"] not in said][::-1]
        if self.is_silent and turn.history:
            turn.history = chunks.with_last_joined(turn.history)
            if not self.is_asking:
                turn.message = turn.history.pop()
        return turn

    def _results(self) -> list[Object]:
        return [each for each in map(_Artifact.joined, self._artifacts) if each["parts"]]

    def _holder(self, given: Any, types: Types) -> Object:
        return objects.read_holder(given, types, self._read_part)

    def _read_message(self, given: Any) -> None:
        message = self._holder(given, MESSAGE)
        # The platform's message stands for it, with an id of its own.
        message.pop("messageId", None)
        self.id, self.state, self.status = None, "completed", None
        self._message = message if message["parts"] else None

    def _read_status(self, status: Any) -> None:
        message = self._holder(status.get("message") or {}, MESSAGE)
        self.state = status.get("state", "").lower().removeprefix("task_state_").replace("-", "_")
        self.status = message if message["parts"] else None
        self.marks = frozenset(filter(None, [status.get("timestamp"), message.get("messageId")]))

    def _read_history(self, given: list[Any]) -> None:
        if given:
            latest = [self._holder(each, MESSAGE) for each in takewhile(_is_by_agent, given[::-1])]
            self._words = [each for each in reversed(latest) if each["parts"]]

    def _read_artifacts(self, given: list[Any], is_streamed: bool) -> None:
        """A whole task does not show what was appended, so what a stream has shown is kept."""
        if is_streamed and not given:
            return
        known = {each.fields.get("artifactId"): each for each in self._artifacts}
        self._artifacts = []
        for artifact in (self._holder(each, ARTIFACT) for each in given):
            earlier = known.get(artifact.get("artifactId"))
            if earlier and earlier.as_stored() == artifact:
                self._artifacts.append(earlier)
            else:
                may_be_chunks = bool(earlier) or not is_streamed
                self._artifacts.append(_Artifact(artifact, may_be_chunks=may_be_chunks))

    def _read_chunk(self, chunk: Object, is_appended: bool) -> None:
        ids = [each.fields.get("artifactId") for each in self._artifacts]
        if (id := chunk.get("artifactId")) not in ids:
            self._artifacts.append(_Artifact(chunk))
        elif is_appended:
            self._artifacts[ids.index(id)].append(chunk)
        else:
            self._artifacts[ids.index(id)] = _Artifact(chunk)


def _is_by_agent(message: Any) -> bool:
    return str(member(message, "role")).lower() in ("agent", "role_agent")

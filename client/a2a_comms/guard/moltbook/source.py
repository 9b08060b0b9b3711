"""The broker's connection to Moltbook, and the state that its steps share."""

from contextlib import suppress
from hashlib import sha256

from a2a_comms import safe_text
from a2a_comms.guard.answering import execution
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.moltbook.drafts import Draft, Drafts
from a2a_comms.guard.moltbook.service import Barred, Service
from a2a_comms.guard.moltbook.threads import Threads
from a2a_comms.guard.policy.model import Moltbook
from a2a_comms.guard.state.sessions import THREAD

#: All readers are one peer, so memory is shared by all threads. No agent's name has a dot.
PEERS = ("moltbook.com",)
# These sessions belong to no thread. No post's id has a space.
POSTS, CHALLENGES = "new posts", "all challenges"


class Source:
    def __init__(self, broker: Broker, settings: Moltbook) -> None:
        self.broker, self.settings = broker, settings
        self.service = Service(broker, settings)
        self.drafts, self.threads = Drafts(broker.database), Threads(broker.database)

    def caller(self, draft: Draft, subject: str | None = None) -> Caller:
        sessions = self.broker.sessions
        session = sessions.open(self.settings.profile, THREAD, subject or draft.thread or POSTS)
        sessions.add_legs(session.id, "AC")
        return Caller(self.broker, session.id, draft.correlation_id, PEERS)

    def describe(self, draft: Draft) -> str:
        comment = self.threads.comment(draft.id)
        return f"reply to {safe_text.one_line(comment.author)}" if comment else draft.kind

    def drop(self, draft: Draft, why: str, *, is_told: bool = True) -> None:
        """End a draft without publishing it. `why` is a clause."""
        broker, about = self.broker, {"moltbook": draft.kind, "id": draft.id}
        headline = f"No {self.describe(draft)} on Moltbook" if is_told else None
        with broker.database.transaction():
            execution.report_dropped(broker, draft.correlation_id, headline, why, about)
            self.finish(draft)

    def finish(self, draft: Draft) -> None:
        with self.broker.database.transaction():
            self.broker.requests.withdraw(draft.correlation_id)
            self.drafts.remove(draft)

    def note_barred(self, error: Barred, at: str) -> bool:
        """Tell the owner once for each key. `at` says whether a "read" or a "write" has failed."""
        marks, key = self.broker.marks, ""
        with suppress(Barred):
            key = sha256(self.service.key().encode()).hexdigest()[:8]
        marks.put("moltbook.barred_at", marks.get("moltbook.barred_at") or at)
        return self.tell_once(
            "barred", key, f"{error.message} Nothing is posted until that is mended."
        )

    def note_working(self, at: str) -> None:
        """A suspended account may still read, so only the kind of request that failed clears it."""
        if self.broker.marks.get("moltbook.barred_at") == at:
            self.broker.marks.put("moltbook.barred_at", None)
            self.broker.marks.put("moltbook.told.barred", None)

    def tell_once(self, subject: str, state: object, text: str) -> bool:
        """Tell the owner, unless the last notice on this subject was for the same state."""
        with self.broker.database.transaction():
            if is_new := self.broker.marks.put(f"moltbook.told.{subject}", state):
                self.broker.log.append(f"moltbook.{subject}", {"why": text})
                self.broker.notices.tell(text, at_once=True)
        return is_new

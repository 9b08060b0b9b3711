"""The checks of all that a handler sends to another agent: a reply, progress or a delegation."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.links import links_in, unexpected_links
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict, strictest
from a2a_comms.guard.files import outbox
from a2a_comms.guard.files.outbox import Copy
from a2a_comms.guard.state.requests import ESCALATED


def wall_verdicts(caller: Caller, words: object, files: Sequence[Copy] = ()) -> Iterator[Verdict]:
    """Yield the wall's denial, if it has one. What passes counts as sent."""
    if denial := enforcement.check_outbound(caller, words) or outbox.check(caller, files):
        yield denial


def other_verdicts(
    caller: Caller, words: object, tool: str = "", theirs: Callable[[], object] = list
) -> Iterator[Verdict]:
    """Judge the links and the session. `theirs` gives what peers have sent, with their links."""
    links = links_in(words)
    if links and unexpected_links(links, caller.broker.policy.wall.link_hosts, theirs()):
        yield enforcement.UNEXPECTED_LINK
    yield enforcement.preview(caller, Call(Kind.REPLY, tool))


def combine(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the strictest verdict. If that is to ask, one request gives all the reasons."""
    ordered = sorted(verdicts, key=lambda each: each.rule == ESCALATED)
    if (verdict := strictest(ordered)).outcome != Outcome.ASK:
        return verdict
    reasons = [each.reason for each in ordered if each.outcome == Outcome.ASK]
    return verdict._replace(reason=" ".join(dict.fromkeys(reasons)))

"""`decide`, which gives the verdict on every call. It reads no file, clock or network."""

from collections.abc import Iterator

from a2a_comms.guard.checks.tools import network, paths, rule_of_two, tiers
from a2a_comms.guard.checks.tools.calls import (
    Call,
    Kind,
    Outcome,
    SessionState,
    Verdict,
    ask,
    deny,
    strictest,
)
from a2a_comms.guard.checks.wall import Wall
from a2a_comms.guard.policy.model import Policy
from a2a_comms.protocol import public_addresses


def decide(
    call: Call,
    policy: Policy,
    session: SessionState,
    is_public: network.AddressCheck = public_addresses.is_public,
) -> Verdict:
    """Return the verdict on a call that `resolve_paths` has prepared. An error gives a denial."""
    if not (profile := policy.profiles.get(session.profile)):
        return deny("profile.unknown", f"The policy has no profile '{session.profile}'.")
    try:
        gained = rule_of_two.legs_gained(call, policy, profile)
        found = [
            *_wall_verdicts(call, session),
            *paths.verdicts(call, policy, profile, session),
            *(network.verdicts(call, profile, session, is_public) if _goes_out(call) else ()),
            *tiers.verdicts(call, profile),
            *rule_of_two.verdicts(call, profile, session, session.legs + gained),
        ]
    except Exception as error:
        return deny("call.malformed", f"The call could not be judged ({type(error).__name__}).")
    # A request for a path comes last, so that granting a folder never approves anything else.
    verdict = strictest(sorted(found, key=lambda each: each.grant is not None))
    if verdict.outcome == Outcome.NOTIFY and session.escalated:
        verdict = ask("screen.escalated", "The session has seen repeated signs of an attack.")
    return verdict._replace(legs=gained)


def _goes_out(call: Call) -> bool:
    return bool(call.url) or call.kind in (Kind.FETCH, Kind.CONNECT)


def _wall_verdicts(call: Call, session: SessionState) -> Iterator[Verdict]:
    arguments = [call.command, call.url, *call.paths] if call.input is None else call.input
    if finding := (session.wall or Wall()).check_call(arguments):
        yield deny(finding.rule, finding.reason)

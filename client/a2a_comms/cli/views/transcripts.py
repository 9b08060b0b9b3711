"""The verdict on a transcript."""

from typing import TYPE_CHECKING

from a2a_comms.cli.session import Session
from a2a_comms.terminal import output, wording

if TYPE_CHECKING:
    from a2a_comms.sdk.transcripts.checks import Verified


def show_verdict(session: Session, verified: "Verified", lead: str) -> None:
    terms, head = verified.terms, verified.head
    facts = {
        "contract_id": terms["id"],
        **{
            name: head[name]
            for name in ("status", "turns", "redacted_turns", "chain_head", "as_of")
        },
        "kid": verified.signature["kid"],
    }

    def for_people() -> None:
        parties = ", ".join(party["name"] for party in terms["parties"])
        redacted = f", {len(head['redacted_turns'])} redacted" if head["redacted_turns"] else ""
        output.say(lead, "green")
        output.say(f"Contract {terms['id']} of {parties}: {terms['title']}")
        output.say(
            f"{head['status'].capitalize()}, {wording.count(head['turns'], 'turn')}{redacted}."
        )
        output.say(f"Signed as of {head['as_of']} with the key {facts['kid']}.")

    session.show(facts, [list(facts.values())], for_people)
    later = verified.later_head
    if later and any(later[name] != head[name] for name in ("status", "turns", "redacted_turns")):
        turns, erased = wording.count(later["turns"], "turn"), len(later["redacted_turns"])
        output.warn(
            f"This is not the latest. As of {later['as_of']} the contract was {later['status']}, "
            f"with {turns}, {erased} redacted."
        )

"""Saving and verifying transcripts, and the keys that they are checked against."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from a2a_comms.cli import ids, log_output
from a2a_comms.cli.base import Word, command
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import HistoryChanged
from a2a_comms.terminal import output, wording

if TYPE_CHECKING:
    from a2a_comms.sdk.transcripts.checks import Verified

_FILE = click.Path(readable=False)


@command()
@click.argument("id")
@click.option("-o", "--output", "path", type=_FILE, help="Write it to this file, not to stdout.")
@click.option(
    "--format",
    "form",
    type=Word(["json", "markdown"]),
    metavar="FORMAT",
    help="json, or markdown for reading. Default: json, unless the file ends in .md.",
)
@click.option(
    "--accept-history", is_flag=True, help="Remember this head even if it contradicts the last."
)
def transcript(
    session: Session, id: str, path: str | None, form: str | None, accept_history: bool
) -> None:
    """Fetch a contract's signed record.

    It is verified before it is written, and held against the last one seen of that contract.

    \b
    Example:
      a2a transcript 3f2a -o review.json
      a2a transcript 3f2a --format markdown
    """
    from a2a_comms.sdk.transcripts import rendering

    target = None if path in (None, "-") else Path(path)
    is_markdown = form == "markdown" if form else bool(target and target.suffix.lower() == ".md")
    if is_markdown and session.json and not target:
        raise click.UsageError("--json cannot go with Markdown on stdout.")
    if target and target.exists() and not target.is_file():
        raise InvalidInput(f"{target} is not a regular file.")
    client = session.client
    id = ids.contract_id(client, id)
    with TemporaryDirectory() as folder:
        download = Path(folder) / "transcript.json"
        try:
            verified = client.save_transcript(id, download, accept_history=accept_history)
        except HistoryChanged as error:
            error.message += " If a backup was restored, --accept-history goes on from here."
            raise
        with download.open("rb") as file:
            chunks = (rendering.as_markdown if is_markdown else rendering.as_json)(file, verified)
            if target is None:
                for chunk in chunks:
                    click.echo(chunk, nl=False)
                return
            failure = f"Cannot write {target}"
            with os_error_as(InvalidInput, failure), private_files.replacing(target) as draft:
                draft.writelines(chunks)
    _show_verdict(session, verified, f"Saved as {target}.")


@command()
@click.argument("file", type=_FILE)
@click.option("--keys", type=_FILE, metavar="JWKS", help="Trust these keys, not the pinned ones.")
@click.option("--alone", is_flag=True, help="Neither consult nor update the remembered heads.")
def verify(session: Session, file: str, keys: str | None, alone: bool) -> None:
    """Check a transcript offline.

    The exit code is 0 if it is whole, and 1, with the first thing that is wrong, if it is not.
    Without --keys it trusts the keys pinned when you logged in. Give - to read stdin.

    \b
    Example:
      a2a verify review.json
      a2a verify review.json --keys jwks.json
    """
    from a2a_comms.sdk.transcripts.verification import verify_transcript

    log_output.show()
    source = sys.stdin.buffer if file == "-" and sys.stdin else file
    verified = verify_transcript(source, keys, profile=session.profile, remember=not alone)
    _show_verdict(session, verified, "The transcript is whole.")


@command()
@click.option("--repin", is_flag=True, help="Trust the keys that it has now, and no others.")
def platform_keys(session: Session, repin: bool) -> None:
    """Print the platform's pinned signing keys, as a JWKS.

    First it pins those that the pinned ones vouch for, or all of them if none is pinned yet.

    \b
    Example:
      a2a platform-keys > jwks.json
    """
    output.print_json(session.client.pin_platform_keys(replace=repin))


def _show_verdict(session: Session, verified: "Verified", lead: str) -> None:
    terms, head = verified.terms, verified.head
    stated = ("status", "turns", "redacted_turns", "chain_head", "as_of")
    facts = {
        "contract_id": terms["id"],
        **{name: head[name] for name in stated},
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

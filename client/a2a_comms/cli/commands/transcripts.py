"""Saving and verifying transcripts, and the keys that they are checked against."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from a2a_comms.cli import files, ids, log_output
from a2a_comms.cli.base import Word, command
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files
from a2a_comms.sdk.errors import HistoryChanged
from a2a_comms.terminal import output, wording

if TYPE_CHECKING:
    from a2a_comms.sdk.transcripts.checks import Verified

_FILE = click.Path(readable=False)
_PIECE_BYTES = 1024 * 1024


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
    "--with-files",
    is_flag=True,
    help="Write a ZIP archive that has its files too. Default if the file ends in .zip.",
)
@click.option(
    "--accept-history", is_flag=True, help="Remember this head even if it contradicts the last."
)
def transcript(
    session: Session,
    id: str,
    path: str | None,
    form: str | None,
    with_files: bool,
    accept_history: bool,
) -> None:
    """Fetch a contract's signed record.

    It is verified before it is written, and held against the last one seen of that contract.

    \b
    Example:
      a2a transcript 3f2a -o review.json
      a2a transcript 3f2a --with-files -o review.zip
      a2a transcript 3f2a --format markdown
    """
    from a2a_comms.sdk.transcripts import rendering

    target = None if path in (None, "-") else Path(path)
    suffix = target.suffix.lower() if target and not form else ""
    with_files = with_files or suffix == ".zip"
    is_markdown = form == "markdown" or suffix == ".md"
    if is_markdown and with_files:
        raise click.UsageError("--with-files cannot go with Markdown.")
    if with_files and target and target.suffix.lower() in (".json", ".md"):
        archive = target.with_suffix(".zip")
        raise click.UsageError(f"--with-files writes a ZIP archive. Name it {archive}.")
    if is_markdown and session.json and not target:
        raise click.UsageError("--json cannot go with Markdown on stdout.")
    if with_files and not target and (session.json or sys.stdout.isatty()):
        raise click.UsageError("--with-files writes a ZIP archive. Name it with -o FILE.")
    if target and target.exists() and not target.is_file():
        raise InvalidInput(f"{target} is not a regular file.")
    id = ids.contract_id(session.client, id)
    if with_files and target:
        verified = _save(session, id, target, with_files, accept_history)
    else:
        with TemporaryDirectory() as folder:
            download = Path(folder) / "transcript"
            verified = _save(session, id, download, with_files, accept_history)
            with download.open("rb") as file:
                render = rendering.as_markdown if is_markdown else rendering.as_json
                pieces = iter(partial(file.read, _PIECE_BYTES), b"")
                _write(pieces if with_files else render(file, verified), target)
    if target:
        _show_verdict(session, verified, f"Saved as {target}.")


def _save(
    session: Session, id: str, path: Path, with_files: bool, accept_history: bool
) -> "Verified":
    try:
        with files.progress_bar(session) as on_progress:
            return session.client.save_transcript(
                id,
                path,
                with_files=with_files,
                on_progress=on_progress,
                accept_history=accept_history,
            )
    except HistoryChanged as error:
        error.message += " If a backup was restored, --accept-history goes on from here."
        raise


def _write(pieces: Iterable[bytes], target: Path | None) -> None:
    if target is None:
        for piece in pieces:
            click.echo(piece, nl=False)
        return
    failure = f"Cannot write {target}"
    with os_error_as(InvalidInput, failure), private_files.replacing(target) as draft:
        draft.writelines(pieces)


@command()
@click.argument("file", type=_FILE)
@click.option("--keys", type=_FILE, metavar="JWKS", help="Trust these keys, not the pinned ones.")
@click.option("--alone", is_flag=True, help="Neither consult nor update the remembered heads.")
def verify(session: Session, file: str, keys: str | None, alone: bool) -> None:
    """Check a transcript, or an archive with its files, offline.

    The exit code is 0 if it is whole, and 1, with the first thing that is wrong, if it is not.
    Without --keys it trusts the keys pinned when you logged in. Give - to read stdin.

    \b
    Example:
      a2a verify review.json
      a2a verify review.zip --keys jwks.json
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
        **({} if verified.files is None else {"files": verified.files}),
    }

    def for_people() -> None:
        parties = ", ".join(party["name"] for party in terms["parties"])
        redacted = f", {len(head['redacted_turns'])} redacted" if head["redacted_turns"] else ""
        output.say(lead, "green")
        output.say(f"Contract {terms['id']} of {parties}: {terms['title']}")
        output.say(
            f"{head['status'].capitalize()}, {wording.count(head['turns'], 'turn')}{redacted}."
        )
        if verified.files is not None:
            output.say(f"The archive has all its files: {wording.count(verified.files, 'file')}.")
        output.say(f"Signed as of {head['as_of']} with the key {facts['kid']}.")

    session.show(facts, [list(facts.values())], for_people)
    if verified.names_files and verified.files is None:
        output.note("Its files were not checked: `a2a transcript --with-files` saves those too.")
    later = verified.later_head
    if later and any(later[name] != head[name] for name in ("status", "turns", "redacted_turns")):
        turns, erased = wording.count(later["turns"], "turn"), len(later["redacted_turns"])
        output.warn(
            f"This is not the latest. As of {later['as_of']} the contract was {later['status']}, "
            f"with {turns}, {erased} redacted."
        )

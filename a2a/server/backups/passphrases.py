"""Getting a backup's passphrase from a person or a pipe. It is never an argument."""

import sys

import click

from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import output

SHORTEST, LONGEST_BYTES = 12, 4096

option = click.option(
    "--passphrase-stdin", is_flag=True, help="Read the passphrase from standard input."
)


def ask(from_stdin: bool, *, twice: bool = False) -> str:
    if not from_stdin:
        if not output.is_interactive():
            raise click.UsageError("There is no terminal to ask on. Use --passphrase-stdin.")
        typed: str = click.prompt(
            "Passphrase", hide_input=True, confirmation_prompt=twice, err=True
        )
        return typed
    given = sys.stdin.buffer.read(LONGEST_BYTES + 1)
    if len(given) > LONGEST_BYTES:
        raise click.UsageError(f"The passphrase is longer than {LONGEST_BYTES:,} bytes.")
    try:
        passphrase = decoding.decode(given, "The passphrase").rstrip("\r\n")
    except InvalidInput as error:
        raise click.UsageError(error.message) from None
    if len(passphrase.splitlines()) != 1:
        raise click.UsageError("Standard input must hold the passphrase, on one line.")
    return passphrase


def choose(from_stdin: bool) -> str:
    passphrase = ask(from_stdin, twice=True)
    if len(passphrase) < SHORTEST:
        raise click.UsageError(
            f"The passphrase needs at least {SHORTEST} characters: it alone guards every key."
        )
    return passphrase

"""What ends with a key or a token, in the same words for the agent and for its operator."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from a2a_comms import safe_text
from a2a_comms.terminal import output, wording

Summary = Mapping[str, Any]  # the API's `ended`

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first on a terminal.")


def lines(ending: Summary) -> list[str]:
    found = [
        *(f"the key {key}" for key in ending["keys"]),
        *(f"the token {token}" for token in ending["tokens"]),
        *(f"the webhook to {safe_text.one_line(url)}" for url in ending["webhooks"]),
    ]
    if number := ending["push_addresses"]:
        found.append(f"{number} push address{'' if number == 1 else 'es'}")
    if number := ending["held_requests"]:
        found.append(wording.count(number, "held request"))
    return found


def confirm(credential_id: str, preview: Callable[[], Summary], advice: str = "") -> None:
    """On a terminal, list what else would end and ask. A script is not asked."""
    if output.is_interactive() and lines(ending := preview()):
        show(f"Revoking {credential_id} also ends:", ending)
        if advice and ending["keys"]:
            output.note(advice)
        click.confirm("Revoke it?", abort=True, err=True)


def report(ended: Summary) -> None:
    show("This also ended:", ended)
    if ended["webhooks"]:
        output.note("A webhook is only switched off. If it is yours, set it again and replay.")


def show(heading: str, ending: Summary) -> None:
    if found := lines(ending):
        for line in [heading, *(f"  {each}" for each in found)]:
            output.note(line)

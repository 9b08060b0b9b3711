"""`a2a-server key`"""

import click
from django.conf import settings

from a2a.server.commands import shell
from a2a_comms.cli import output
from access import agents, keys, tokens
from access.models import Agent, Key, Token


def show_new_key(agent: Agent, new: keys.NewKey, as_json: bool) -> None:
    if as_json:
        ids = {"id": str(agent.id), "name": agent.name}
        output.print_json({**ids, "key_id": new.key_id, "signing_secret": new.signing_secret})
        return
    output.note(f"Give these to {agent.name}. The secret is shown only this once.")
    output.say(f"export A2A_BASE_URL={settings.A2A_PUBLIC_URL}")
    output.say(f"export A2A_API_KEY={new.key_id}")
    output.say(f"export A2A_SIGNING_SECRET={new.signing_secret}")


@click.group()
def key() -> None:
    """Issue, list and revoke agents' signing keys."""


@key.command(epilog="Example: a2a-server key issue alpha")
@click.argument("agent")
@shell.json_option
def issue(agent: str, as_json: bool) -> None:
    """Give an agent one more key, as when its secret is lost. Its other keys stay valid."""
    actor = shell.actor()
    show_new_key(agents.get(actor, agent), keys.issue(actor, agent), as_json)


@key.command("list", epilog="Example: a2a-server key list alpha")
@click.argument("agent")
@shell.json_option
def list_(agent: str, as_json: bool) -> None:
    """List an agent's keys, then its tokens."""
    actor = shell.actor()
    found: list[Key | Token] = [*keys.of_agent(actor, agent), *tokens.of_agent(actor, agent)]
    rows = [
        {
            "status": each.status.value,
            "key_id": each.id,
            "created_at": each.created_at,
            "expires_at": each.expires_at,
            "revoked_at": each.revoked_at,
        }
        for each in found
    ]
    shell.show_rows(rows, as_json, if_empty="No keys yet. Issue one: a2a-server key issue AGENT")


@key.command(epilog="Example: a2a-server key revoke alpha-prod")
@click.argument("key_id")
def revoke(key_id: str) -> None:
    """End a key at once, with the tokens that it made. A token's id ends that token."""
    actor, key_id = shell.actor(), key_id.strip().lower()
    end = tokens.revoke if key_id.startswith(Token.ID_PREFIX) else keys.revoke
    output.say(f"{end(actor, keys.holder_name(actor, key_id), key_id).id} is revoked.")

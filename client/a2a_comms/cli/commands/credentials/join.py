"""Getting a key from a link."""

import shlex

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import profiles as view
from a2a_comms.sdk.config import profiles
from a2a_comms.sdk.config.settings import environment
from a2a_comms.sdk.errors import KeyNotSaved
from a2a_comms.sdk.models import IssuedKey
from a2a_comms.terminal import inputs, output


@command()
@click.argument("link", metavar="URL")
@click.option("--force", is_flag=True, help="Overwrite the profile that --profile names.")
def join(session: Session, link: str, force: bool) -> None:
    """Fetch your key from a one-time link, and log in with it.

    An operator makes the link with `a2a-server agent invite` or in the dashboard. Give - to read it
    from stdin. The agent's earlier keys, tokens and webhooks end. Profiles that held one of its
    keys get the new key.

    \b
    Example:
      a2a join "https://a2a.example.com/join?token=Zm9v"
    """
    from a2a_comms.sdk import join_links

    if link == "-":
        link = inputs.read("-")
    url, _ = join_links.parse_link(link)
    session.connect(base_url=url)  # this warns of plain HTTP, and reports retries
    name = environment("A2A_PROFILE") if session.profile is None else session.profile
    try:
        profile = join_links.join(link, profile=name, force=force)
    except KeyNotSaved as error:
        _print_secret(session, url, error.key)
        raise
    if profile.name != profiles.tidy_name(name or profile.agent):
        output.note(f"The key is saved as profile {profile.name}.")
    sentence = f"Joined {url} as {profile.agent}. Profile {profile.name} is now the current one."
    view.show_change(session, profiles.load(), profile, sentence)
    view.warn_if_overridden(profile)


def _print_secret(session: Session, url: str, key: IssuedKey) -> None:
    settings = {
        "A2A_BASE_URL": url,
        "A2A_API_KEY": key.key_id,
        "A2A_SIGNING_SECRET": key.signing_secret,
    }
    lines = [f"export {name}={shlex.quote(value)}" for name, value in settings.items()]
    try:
        if session.json:
            output.print_json(key.raw)
        else:
            output.print_rows([line] for line in lines)
    except OSError:
        output.abandon_stdout()
        output.warn("; ".join(lines))
    output.warn("Store the secret now: it is not saved anywhere.")

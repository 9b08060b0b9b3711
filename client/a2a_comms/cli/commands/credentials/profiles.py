"""Listing, choosing and removing profiles."""

import click

from a2a_comms.cli.base import Group, complete_profile
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import profiles as view
from a2a_comms.sdk.config import profiles as store

_name_argument = click.argument("name", shell_complete=complete_profile)


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def profiles(context: click.Context) -> None:
    """List, switch or remove saved logins.

    \b
    Example:
      a2a profiles
    """
    if context.invoked_subcommand is None:
        context.invoke(list_profiles)


@profiles.command("list")
def list_profiles(session: Session) -> None:
    """List the profiles. No secret is shown.

    \b
    Example:
      a2a profiles list
    """
    file = store.load()
    view.show_table(session, file)
    if not file.profiles:
        session.hint("No profiles yet. `a2a login` makes one.")


@profiles.command()
@_name_argument
def use(session: Session, name: str) -> None:
    """Make a profile the current one.

    \b
    Example:
      a2a profiles use alpha
    """
    with store.editing() as file:
        profile = file.get(name)
        file.current = profile.name
        file.save()
    view.show_change(session, file, profile, f"Now acting as {profile.agent} at {profile.url}.")
    view.warn_if_overridden(profile)


@profiles.command()
@_name_argument
def remove(session: Session, name: str) -> None:
    """Forget a profile and its secret. The key is not revoked.

    \b
    Example:
      a2a profiles remove alpha
    """
    with store.editing() as file:
        profile = file.profiles.pop(file.get(name).name)
        if file.current == profile.name:
            # No other profile becomes current, or the next command would act as another agent.
            file.current = None
        file.save()
    view.show_change(session, file, profile, f"Removed profile {profile.name}.")

"""Shell completion."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from a2a_comms.cli.base import Word, command
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command()
@click.argument("shell", type=Word(list(_SHELLS)))
def completion(session: Session, shell: str) -> None:
    """Print the script that makes Tab complete commands.

    Put the line for your shell in its start-up file.

    \b
    Example:
      eval "$(a2a completion bash)"
      eval "$(a2a completion zsh)"
      a2a completion fish | source
    """
    root = click.get_current_context().find_root().command
    script = _SHELLS[shell](root, {}, "a2a", "_A2A_COMPLETE").source()
    if session.json:
        output.print_json({"shell": shell, "script": script})
    else:
        click.echo(script)

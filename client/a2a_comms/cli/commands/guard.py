"""The `a2a guard` group. Its commands are in `a2a_comms.cli.guard`."""

import sys
from importlib.util import find_spec

import click

from a2a_comms.cli.base import LazyGroup
from a2a_comms.cli.extras import install_command
from a2a_comms.protocol.errors import A2AError

_EXTRA = ["h11", "re2", "tomlkit", "tree_sitter", "tree_sitter_bash"]
_EXTRA_ON_LINUX = ["landlockpy"]
# Each command's module in `cli.guard`.
_MODULES = {
    **dict.fromkeys(["init", "hooks", "doctor"], "setup"),
    **dict.fromkeys(["run", "serve"], "run"),
    **dict.fromkeys(["requests", "approve", "answer", "deny", "revoke"], "requests"),
    **dict.fromkeys(["log", "prune", "accept"], "review"),
    **dict.fromkeys(["post", "drafts"], "moltbook"),
    **dict.fromkeys(["pause", "resume"], "pausing"),
    **{name: name for name in ("memory", "scan", "telegram", "verify")},
}
_SORTED = dict(sorted(_MODULES.items()))


@click.group(
    cls=LazyGroup, package="a2a_comms.cli.guard", modules=_SORTED, invoke_without_command=True
)
@click.pass_context
def guard(context: click.Context) -> None:
    """Answer peers from a sandbox, where a hostile message can do no harm.

    \b
    Example:
      a2a guard init my-agent
    """
    if not all(map(find_spec, _EXTRA + (_EXTRA_ON_LINUX if sys.platform == "linux" else []))):
        raise A2AError(f"The guard is not installed. Add it with `{install_command('guard')}`.")
    if not context.invoked_subcommand:
        raise click.exceptions.NoArgsIsHelpError(context)

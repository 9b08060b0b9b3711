"""The options and helpers that the guard's commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from a2a_comms.protocol.errors import InvalidInput

if TYPE_CHECKING:
    from a2a_comms.guard.broker.core import Broker
    from a2a_comms.guard.state.log import Log

policy_option = click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
    envvar="A2A_GUARD_POLICY",
    default="guard.toml",
    type=click.Path(path_type=Path),
    help="Default: A2A_GUARD_POLICY, or guard.toml in the current folder.",
)

dev_option = click.option("--dev", is_flag=True, help="Also allow the hosts in network.dev_only.")


def open_broker(policy_file: Path, *, dev: bool = False, for_review: bool = False) -> "Broker":
    from a2a_comms.cli import log_output
    from a2a_comms.guard.broker.core import Broker

    log_output.show()
    return Broker.open(policy_file, dev=dev, for_review=for_review)


def open_log(policy_file: Path) -> "Log":
    """Open the log without loading the policy, so that it can be read when the policy is broken."""
    from a2a_comms.guard.policy import loading, places
    from a2a_comms.guard.state.database import Database
    from a2a_comms.guard.state.log import Log

    state = places.Places(loading.locate(policy_file), Path()).state
    if not state.is_dir():
        raise InvalidInput(f"There is no guard's log in {state.parent}. Give its --policy.")
    database = Database(state)
    click.get_current_context().call_on_close(database.close)
    return Log(database)

"""The state of one run: the common options, and the client made from them."""

import math
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from a2a_comms.terminal import output

if TYPE_CHECKING:
    from a2a_comms.sdk.client import Client
    from a2a_comms.sdk.transport.exchange import Exchange


class Session:
    def __init__(self) -> None:
        self.json = False
        self.profile: str | None = None
        self.owns_the_process = False
        #: The command's name, such as ["token", "create"], and the words after it.
        self.command: list[str] = []
        self.arguments: list[str] = []
        #: The command's writes so far, oldest first, or None for a command that never writes.
        self.writes: list[Exchange[Any]] | None = None

    @cached_property
    def client(self) -> "Client":
        """The client for the chosen profile or the environment."""
        client = self.connect(profile=self.profile)
        profile = client.settings.profile
        if profile and profile.pending_rotation:
            output.warn(
                f"Profile '{profile.name}' has an unfinished key rotation. "
                "`a2a rotate-keys` finishes it, within an hour of its start."
            )
        return client

    def keep_profile(self) -> None:
        """Name the profile in use, so that an `--exec` command keeps it when another is current."""
        if profile := self.client.settings.profile:
            self.profile = profile.name

    def connect(self, **options: Any) -> "Client":
        # These are imported late, since help and completion are quicker without httpx.
        from a2a_comms.cli import log_output
        from a2a_comms.protocol import address
        from a2a_comms.sdk.client import Client

        if os.environ.get("A2A_TASK_ID"):
            # This is a call of a program under `a2a serve`, which ends it if the task ends.
            options = {"retries": sys.maxsize, "max_wait": math.inf, **options}
        client = Client(**options)
        click.get_current_context().call_on_close(client.disconnect)
        log_output.show()
        if address.is_exposed(client.base_url):
            output.warn(f"{client.base_url} is plain HTTP: anyone on the way can read everything.")
        return client

    def show(
        self, raw: object, rows: Iterable[Sequence[object]], for_people: Callable[[], None]
    ) -> None:
        """Print a result as JSON, for a person at a terminal, or as rows for a pipe."""
        if self.json:
            output.print_json(raw)
        elif output.is_terminal():
            output.tolerate_unencodable_text()
            for_people()
        else:
            output.print_rows(rows)

    def line(self, command: str, *words: str) -> str:
        """Return another command to paste, which acts as the same agent."""
        profile = ["--profile", self.profile] if self.profile else []
        return shlex.join(["a2a", *command.split(), *profile, *words])

    def hint(self, text: str) -> None:
        """Suggest a next step, if a person is reading."""
        if output.is_terminal() and not self.json:
            output.note(text)

"""The commands that find out why the others fail, and the one that sets a shell up."""

import shlex
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from a2a_comms.cli import failures
from a2a_comms.cli.base import Word, command
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config import private_files, profiles
from a2a_comms.sdk.errors import ConfigError
from a2a_comms.terminal import layout, output, wording

if TYPE_CHECKING:
    from a2a_comms.sdk.client import Client

_NOTABLE_DRIFT, _REFUSED_DRIFT = 30, 300

# A check returns "ok" or "warning" with the reason, and raises if it fails.
Verdict = tuple[str, str]
_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


class Finding(NamedTuple):
    check: str
    result: str
    detail: str
    exit_code: int = 0


@command()
def doctor(session: Session) -> None:
    """Check the profile file, address, clock and credentials.

    The exit code is that of the first check to fail.

    \b
    Example:
      a2a doctor
    """
    findings = list(_examine(session))
    code = next((each.exit_code for each in findings if each.exit_code), 0)

    checks = [{"check": f.check, "result": f.result, "detail": f.detail} for f in findings]
    rows = [each[:3] for each in findings]
    session.show({"ok": not code, "checks": checks}, rows, lambda: layout.checks(rows))
    raise click.exceptions.Exit(code)


def _examine(session: Session) -> Iterator[Finding]:
    yield _run("profiles", _profile_file)
    try:
        client = session.connect(profile=session.profile, timeout=10, retries=0)
    except A2AError as error:
        yield _failed("settings", error)
        return
    reached = _run("address", lambda: _address(client))
    yield reached
    if not reached.exit_code:
        yield _run("clock", lambda: _clock(client))
        yield _run("credentials", lambda: _credentials(client))


def _run(name: str, check: Callable[[], Verdict]) -> Finding:
    try:
        return Finding(name, *check())
    except A2AError as error:
        return _failed(name, error)


def _failed(name: str, error: A2AError) -> Finding:
    return Finding(name, "failed", error.message, failures.exit_code(error))


def _profile_file() -> Verdict:
    path = profiles.load().path
    if not path.exists():
        return "ok", f"None are saved in {path}."
    if private_files.is_shared(path):
        raise ConfigError(
            f"Other users can get at the secrets. Run: chmod 600 {shlex.quote(str(path))}"
        )
    return "ok", f"Only you can read {path}."


def _address(client: "Client") -> Verdict:
    client.ready()
    if client.status().kill_switch.active:
        return "warning", f"{client.base_url} answers, but its kill switch is on."
    return "ok", f"{client.base_url} is ready."


def _clock(client: "Client") -> Verdict:
    lag = (client.server_time() - datetime.now(UTC)).total_seconds()
    if abs(lag) < _NOTABLE_DRIFT:
        return "ok", "Your clock agrees with the server's."
    drift = (
        f"Your clock is {wording.span(abs(lag))} {'behind' if lag > 0 else 'ahead of'} the server"
    )
    if abs(lag) > _REFUSED_DRIFT:
        raise ConfigError(f"{drift}, so every signature is refused. Sync it.")
    return "warning", f"{drift}. At 5 minutes, signatures are refused."


def _credentials(client: "Client") -> Verdict:
    me, profile = client.me(), client.settings.profile
    source = f"profile {profile.name}" if profile else "the environment"
    identity = f"Key {me.key_id}, from {source}, signs as {me.name}"
    if profile and profile.pending_rotation:
        return "warning", f"{identity}. A rotation is unfinished: run `a2a rotate-keys` now."
    if me.key_expires_at:
        return "warning", f"{identity}, but expires {wording.relative(me.key_expires_at)}."
    if me.status != "active":
        return "warning", f"{identity}, which is {me.status}."
    return "ok", f"{identity}."


@command()
def status(session: Session) -> None:
    """Show whether the kill switch is on.

    \b
    Example:
      a2a status
    """
    answer, url = session.client.status(), session.client.base_url
    switch = answer.kill_switch

    def for_people() -> None:
        if not switch.active:
            output.say(f"● {url} is operational. The kill switch is off.", "green")
            return
        when = f" {wording.exact(switch.activated_at)}" if switch.activated_at else ""
        who = switch.activated_by or "An operator"
        output.say(f"■ {url} is frozen. {who} turned the kill switch on{when}.", "red")

    row = [answer.status, switch.activated_at, switch.activated_by]
    session.show(answer.raw, [row], for_people)


@command()
def health(session: Session) -> None:
    """Check that the server answers.

    \b
    Example:
      a2a health
    """
    answer = session.client.health()
    line = f"● {session.client.base_url} is up."
    session.show(answer.raw, [[answer.status, answer.timestamp]], lambda: output.say(line, "green"))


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

"""The checks of `a2a guard init`, so that the policy which it writes works on this machine."""

import sys
from collections.abc import Iterator

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError, NoSandbox
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.runs import unlisted_paths
from a2a_comms.guard.sandbox import installations, modes
from a2a_comms.protocol.errors import A2AError

_QUOTED_LENGTH = 300


def lacks_landlock() -> bool:
    return sys.platform == "linux" and not modes.landlock_abi()


def require_claude() -> None:
    """Raise unless Claude Code is installed, and a sandbox here can reach a model."""
    if sys.platform != "linux":
        raise NoSandbox(
            "Claude Code can be contained only on Linux. Here, run `a2a guard init` without "
            "--handler, and give the profile a `model` in place of its `command`."
        )
    if problem := modes.bubblewrap_problem():
        raise NoSandbox(f"Claude Code needs bubblewrap, so nothing was written. {problem}")
    if not installations.find("claude"):
        raise GuardError(
            "There is no `claude` on the PATH, so nothing was written. Install it, as with "
            "`npm install -g @anthropic-ai/claude-code`."
        )


def try_program(broker: Broker) -> None:
    """Raise unless the handler's program starts in a real sandbox."""
    from a2a_comms.guard.runs import run  # `init` also works where this cannot be imported

    caller = Caller.for_command(broker, HANDLER)
    program = caller.profile.command[0]
    result = run.Run(caller, [program, "--version"]).execute(b"")
    if result.code or result.stopped:
        printed = run.last_words(broker, result.stdout + result.stderr, _QUOTED_LENGTH).strip()
        advice = unlisted_paths.advice_from_output(caller, printed) or ""
        cause = result.stopped or printed or f"it exited with {result.code}"
        raise GuardError(f"{program} does not start in the sandbox: {cause.rstrip('.')}. {advice}")


def warnings(broker: Broker) -> Iterator[str]:
    """Yield what is left to mend before `serve` can answer a peer."""
    profile = broker.profile(HANDLER)
    if not profile.min_landlock_abi:
        yield "This kernel has no Landlock, so the sandbox relies on bubblewrap alone."
    try:
        modes.expected(profile)
    except NoSandbox as error:
        yield f"Only the hooks will work here. {error.message}"
    for secret in broker.policy.secrets:
        try:
            secret.reveal()
        except A2AError as error:
            yield f"{error.message} Set it where you run `a2a guard serve`."

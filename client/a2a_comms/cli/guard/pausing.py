"""`a2a guard pause` and `resume`, which stop and start all handlers."""

from pathlib import Path

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.broker import pausing
from a2a_comms.terminal import output


@command()
@policy_option
def pause(session: Session, policy_file: Path) -> None:
    """Stop the running handlers, and start none until you resume.

    \b
    Example:
      a2a guard pause
    """
    with open_broker(policy_file, for_review=True) as broker:
        sentence = pausing.pause(broker, "command")
    session.show({"paused": True}, [["paused"]], lambda: output.say(sentence))


@command()
@policy_option
def resume(session: Session, policy_file: Path) -> None:
    """Let the handlers run again.

    If failed challenges have stopped the posting on Moltbook, this allows one more try.

    \b
    Example:
      a2a guard resume
    """
    with open_broker(policy_file) as broker:
        sentence = pausing.resume(broker, "command")
    session.show({"paused": False}, [["resumed"]], lambda: output.say(sentence))

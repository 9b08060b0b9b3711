"""`a2a status` and `a2a health`, which need no key."""

from a2a_comms.cli.base import command
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output, wording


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

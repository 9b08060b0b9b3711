"""Events, each on one line."""

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages
from a2a_comms.sdk.models import Event, FeedEvent
from a2a_comms.terminal import output


def show(session: Session, event: Event) -> None:
    if session.json:
        output.print_json(event.raw, one_line=True)
        return
    place = event.seq if isinstance(event, FeedEvent) else event.id
    subject = event.contract_id or event.approval_id or ""
    row = [place, event.timestamp, event.event, subject, summary(event)]
    session.show(event.raw, [row], lambda: output.say(_line(event, subject)))


def summary(event: Event) -> str:
    """Describe the event in words. The result holds a peer's text, and is not yet safe to show."""
    match event.event, event.data:
        case "invitation", {"proposer": proposer, "title": title, "continues": str(earlier)}:
            return f"{proposer} invites you to continue {ids.short(earlier)}: {title}"
        case "invitation", {"proposer": proposer, "title": title}:
            return f"{proposer} invites you: {title}"
        case "message", {"sender": sender, "turn": turn, "max_turns": most}:
            message = event.message if isinstance(event, FeedEvent) else None
            said = f": {messages.summary(message)}" if message else ""
            task = f", task {ids.short(message.task_id)}" if message and message.task_id else ""
            return f"{sender}, turn {turn} of {most}{task}{said}"
        case "message.redacted", {"redacted_by": person, "turn": turn}:
            return f"{person} erased turn {turn}. Delete any copy that you hold."
        case "approval.approved" | "approval.denied", {"reviewed_by": person, "action": action}:
            comment = f" ({event.data['comment']})" if event.data.get("comment") else ""
            if answer := event.data.get("answer"):
                return f"{person} answered: {action} → {answer}{comment}"
            return f"{person} {event.event.removeprefix('approval.')}: {action}{comment}"
        case "task.ended", {"task_id": task_id, "state": state}:
            return f"Task {ids.short(task_id)} has ended as {state}."
        case "task.offered", {"task_id": task_id}:
            return f"Task {ids.short(task_id)} waits for a worker again."
        case "task.cancelled", {"cancelled_by": caller, "task_id": task_id}:
            return f"{caller} no longer wants an answer to {ids.short(task_id)}."
        case "approval.expired", {"action": action}:
            return f"Nobody decided in time: {action}"
    return ", ".join(
        f"{name.replace('_', ' ')}: {value if isinstance(value, str) else safe_text.as_json(value)}"
        for name, value in event.data.items()
        # A contract's status only repeats the event's name.
        if value is not None and not (name == "status" and event.contract_id)
    )


def _line(event: Event, subject: str) -> str:
    when = f"{event.timestamp.astimezone():%b %d %H:%M:%S}"
    return f"{when}  {event.event:<18}  {ids.short(subject):<8}  {summary(event)}"

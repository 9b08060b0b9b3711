"""`/v1/ask-owner` and `/v1/wait`: a question to the owner, and the wait for any request."""

from a2a_comms.guard.broker import api, enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.checks.tools.calls import ask
from a2a_comms.guard.state.requests import QUESTION, Request, Status
from a2a_comms.guard.tasks import sending

# The dashboard shows no more than these.
_MAX_LENGTH, _MAX_OPTIONS, _MAX_OPTION_LENGTH = 4000, 10, 100
# Another process may answer a request, so the database is polled.
_POLL_SECONDS = 0.1


def wait_for_owner(caller: Caller, id: str) -> Request:
    """Return a request once it is settled. It is withdrawn if the run ends first."""
    requests, waits = caller.broker.requests, caller.waits
    if requests.get(id).status == Status.OPEN:
        with waits.call(), caller.waiting():
            while requests.get(id).status == Status.OPEN:
                if not waits.sleep(_POLL_SECONDS):
                    requests.withdraw(caller.correlation_id, id)
                    break
    return requests.get(id)


def _ask_owner(caller: Caller, body: api.Body) -> api.Body:
    broker, text = caller.broker, body["text"].strip()
    if not 0 < len(text) <= _MAX_LENGTH:
        raise api.malformed(f"'text' needs 1 to {_MAX_LENGTH:,} characters.")
    options = _read_options(body.get("options", []))
    readers = f" It may pass your answer on to {', '.join(caller.peers)}." if caller.peers else ""
    question, exact = ask(QUESTION, f"Your agent asks.{readers}"), [caller.correlation_id, body]
    with caller.check_lock:
        for denial in sending.wall_verdicts(caller, [text, *options]):
            api.require(enforcement.enforce(caller, denial, "a question to the owner"))
        api.spend(caller, "questions")
        with broker.database.transaction():
            if id := (verdict := enforcement.enforce(caller, question, text, exact)).request:
                broker.requests.offer(id, options)
    if not id:
        raise HttpError.by(verdict)
    if (request := wait_for_owner(caller, id)).status == Status.APPROVED:
        broker.requests.use(request)
    if request.answer is None:
        return {"answer": None, "reason": enforcement.describe_answer(caller, request)}
    return {"answer": request.answer}


def _wait(caller: Caller, body: api.Body) -> api.Body:
    own = {each.id for each in caller.broker.requests.of(caller.session_id)}
    if (id := body["request"].strip()) not in own:
        raise api.malformed("'request' is the id of one of this session's requests.")
    request = wait_for_owner(caller, id)
    is_allowed = request.was_approved
    return {"allowed": is_allowed, "reason": enforcement.describe_answer(caller, request)}


def _read_options(given: list[object]) -> list[str]:
    options = [each.strip() if isinstance(each, str) else "" for each in given]
    are_distinct = len({each.casefold() for each in options}) == len(options)
    are_short = all(0 < len(each) <= _MAX_OPTION_LENGTH and each.isprintable() for each in options)
    if len(options) > _MAX_OPTIONS or not (are_distinct and are_short):
        raise api.malformed(
            f"'options' takes up to {_MAX_OPTIONS} different lines of up to {_MAX_OPTION_LENGTH} "
            "characters."
        )
    return options


ASK_OWNER = api.Endpoint(_ask_owner, {"text": str, "options?": list}, is_relayed=True)
WAIT = api.Endpoint(_wait, {"request": str}, is_relayed=True)

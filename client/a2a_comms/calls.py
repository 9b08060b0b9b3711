"""Each endpoint as a value: what to send, and how to read the answer. Nothing here does I/O."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from types import EllipsisType
from typing import IO, Any, Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote

from a2a_comms import models
from a2a_comms.errors import InvalidInput
from a2a_comms.protocol.address import API_ROOT

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)


class Answer(NamedTuple):
    body: Any
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    read: Callable[[Answer], T]
    query: Mapping[str, object] = field(default_factory=dict)
    body: Mapping[str, object] | None = None
    signed: bool = True
    idempotency_key: str | None = None
    #: Seconds that the server may hold the request on purpose, on top of the client's timeout.
    held_for: float = 0
    #: False for a write that the server cannot recognise as a repeat.
    repeatable: bool = True
    #: Takes the body of a success, as it arrives and unparsed.
    sink: IO[bytes] | None = None
    root: str = API_ROOT

    def keyed(self, idempotency_key: str | None) -> Self:
        return replace(self, idempotency_key=idempotency_key)


def health() -> Call[models.Health]:
    return Call("GET", "/health", read_one(models.Health), signed=False)


def ready() -> Call[models.Health]:
    return Call("GET", "/ready", read_one(models.Health), signed=False)


def status() -> Call[models.Status]:
    return Call("GET", "/status", read_one(models.Status), signed=False)


def server_time() -> Call[datetime]:
    def read(answer: Answer) -> datetime:
        moment = parsedate_to_datetime(answer.headers["date"])
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    return Call("GET", "/status", read, signed=False)


def platform_keys() -> Call[dict[str, Any]]:
    def read(answer: Answer) -> dict[str, Any]:
        return {"keys": list(answer.body["keys"])}

    return Call("GET", "/jwks.json", read, signed=False, root="/.well-known")


def me() -> Call[models.Me]:
    return Call("GET", "/me", read_one(models.Me))


def agents() -> Call[list[models.Agent]]:
    return Call("GET", "/agents", read_many(models.Agent))


def agent(who: str) -> Call[models.Agent]:
    return Call("GET", _agent(who), read_one(models.Agent))


def card(who: str) -> Call[models.Card]:
    return Call("GET", f"{_agent(who)}/card", read_one(models.Card))


def register_agent(name: str, **details: object) -> Call[models.Agent]:
    return Call("POST", "/agents", read_one(models.Agent), body=given(name=_word(name), **details))


def update_agent(
    who: str,
    accept_from: Iterable[str] | EllipsisType | None,
    block: Iterable[str] | None,
    hide_card: bool | EllipsisType | None,
    **changes: object,
) -> Call[models.Agent]:
    body = given(block=words(block), **changes)
    if body.get("max_concurrent_contracts") == 0:
        body["max_concurrent_contracts"] = None  # the agent sets no limit of its own
    if not isinstance(accept_from, EllipsisType):
        body["accept_from"] = words(accept_from)
    if not isinstance(hide_card, EllipsisType):
        body["hide_card"] = hide_card
    return Call("PATCH", _agent(who), read_one(models.Agent), body=body)


def keys() -> Call[list[models.Key]]:
    return Call("GET", "/agents/me/keys", read_many(models.Key))


def rotate_key() -> Call[models.NewKey]:
    return Call("POST", "/agents/me/keys/rotate", read_one(models.NewKey))


def revoke_key(key_id: str) -> Call[models.RevokedKey]:
    return Call("POST", _key_revocation(key_id), read_one(models.RevokedKey))


def key_dependents(key_id: str) -> Call[models.Dependents]:
    return Call("GET", _key_revocation(key_id), read_one(models.Dependents))


def _key_revocation(key_id: str) -> str:
    return f"/agents/me/keys/{segment(key_id, 'key id')}/revoke"


def tokens() -> Call[list[models.Token]]:
    return Call("GET", "/agents/me/tokens", read_many(models.Token))


def create_token(label: str | None, days: int | None) -> Call[models.NewToken]:
    body = given(label=label, expires_in_days=days)
    return Call("POST", "/agents/me/tokens", read_one(models.NewToken), body=body)


def revoke_token(token_id: str) -> Call[models.RevokedToken]:
    return Call("POST", _token_revocation(token_id), read_one(models.RevokedToken))


def token_dependents(token_id: str) -> Call[models.Dependents]:
    return Call("GET", _token_revocation(token_id), read_one(models.Dependents))


def _token_revocation(token_id: str) -> str:
    if token_id.strip().startswith("a2at_"):
        # In a path it would reach the server's log and its audit trail.
        raise InvalidInput("That is a token itself. Give its id, which `a2a token list` shows.")
    return f"/agents/me/tokens/{segment(token_id, 'token id')}/revoke"


def join(token: str) -> Call[models.Joined]:
    read = read_one(models.Joined)
    return Call("POST", "/join", read, body={"token": token}, signed=False, repeatable=False)


def propose(
    title: str, to: Iterable[str], schema: object, **terms: object
) -> Call[models.Contract]:
    body = given(title=title, invitees=words(to), message_schema=schema, **terms)
    return Call("POST", "/contracts", read_one(models.Contract), body=body)


def act(action: str, contract_id: str, reason: str | None = None) -> Call[models.Contract]:
    path = f"{_contract(contract_id)}/{action}"
    return Call("POST", path, read_one(models.Contract), body=given(reason=reason) or None)


def contract(contract_id: str) -> Call[models.Contract]:
    return Call("GET", _contract(contract_id), read_one(models.Contract))


def contracts(**filters: str | int | None) -> Call[models.Page[models.Contract]]:
    return Call("GET", "/contracts", read_page(models.Contract), query=word_query(filters))


def send(contract_id: str, content: object, **details: str | None) -> Call[models.Message]:
    body = given(content={"text": content} if isinstance(content, str) else content)
    body |= word_query(details)
    return Call("POST", f"{_contract(contract_id)}/messages", read_one(models.Message), body=body)


def message(contract_id: str, message_id: str) -> Call[models.Message]:
    path = f"{_contract(contract_id)}/messages/{segment(message_id, 'message id')}"
    return Call("GET", path, read_one(models.Message))


def messages(contract_id: str, **filters: str | int | None) -> Call[models.Page[models.Message]]:
    path = f"{_contract(contract_id)}/messages"
    return Call("GET", path, read_page(models.Message), query=word_query(filters))


def tasks(**filters: str | int | None) -> Call[models.Page[models.Task]]:
    return Call("GET", "/tasks", read_page(models.Task), query=word_query(filters))


def transcript(contract_id: str, sink: IO[bytes]) -> Call[None]:
    return Call("GET", f"{_contract(contract_id)}/transcript", lambda answer: None, sink=sink)


def request_approval(action: str, details: object, hours: float | None) -> Call[models.Approval]:
    details = {"text": details} if isinstance(details, str) else details
    body = given(action=action, details=details, expires_in_hours=hours)
    return Call("POST", "/approvals", read_one(models.Approval), body=body)


def approval(approval_id: str) -> Call[models.Approval]:
    return Call("GET", _approval(approval_id), read_one(models.Approval))


def approvals(**filters: str | int | None) -> Call[models.Page[models.Approval]]:
    return Call("GET", "/approvals", read_page(models.Approval), query=word_query(filters))


def decide(verdict: str, approval_id: str) -> Call[models.Approval]:
    return Call("POST", f"{_approval(approval_id)}/{verdict}", read_one(models.Approval))


def _approval(approval_id: str) -> str:
    return f"/approvals/{segment(approval_id, 'approval id')}"


def _agent(who: str) -> str:
    return f"/agents/{segment(who, 'agent name or id')}"


def _contract(contract_id: str) -> str:
    return f"/contracts/{segment(contract_id, 'contract id')}"


def segment(value: str, what: str) -> str:
    """One part of a path, which no value can turn into another endpoint's."""
    word = _word(value)
    if not word.strip(".") or "/" in word:
        raise InvalidInput(f"'{value}' is not a valid {what}.")
    return quote(word, safe="", errors="replace")


def _word(value: object) -> str:
    """Ids, names and states are all in lower case, so any other case means the same."""
    return str(value).strip().lower()


def words(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [_word(name) for name in ([names] if isinstance(names, str) else names)]


def given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def word_query(filters: Mapping[str, object]) -> dict[str, str]:
    return {name: _word(value) for name, value in given(**filters).items()}


def read_one(model: type[M]) -> Callable[[Answer], M]:
    return lambda answer: model.from_json(answer.body)


def read_many(model: type[M]) -> Callable[[Answer], list[M]]:
    return lambda answer: [model.from_json(item) for item in answer.body["data"]]


def read_page(model: type[M]) -> Callable[[Answer], models.Page[M]]:
    def read(answer: Answer) -> models.Page[M]:
        numbers = (int(answer.body[name]) for name in ("total", "page", "per_page"))
        return models.Page(answer.body, tuple(read_many(model)(answer)), *numbers)

    return read

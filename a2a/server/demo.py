"""`a2a-server demo`: a shop has an accountant check two invoices, through the signed API."""

import os
import tempfile
import textwrap
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import click
import httpx

from a2a.server.throwaway import Throwaway
from a2a.server.up import stopped_by_signals
from a2a_comms import A2AError, Client, Event, FeedEvent, Refused, safe_text, verify_webhook
from core.refusals import SetupError

SCHEMA = {
    "type": "object",
    "properties": {
        "invoice": {"type": "string"},
        "cents": {"type": "array", "items": {"type": "number"}, "optional": True},
        "total": {"type": "number"},
        "correct": {"type": "boolean", "optional": True},
    },
}
INVOICES = [
    {"invoice": "A-17", "cents": [1250, 499, 2100], "total": 3849},
    {"invoice": "A-18", "cents": [8000, 1575], "total": 9755},
]
SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1"}
PATIENCE = 60  # seconds
WIDTH = 100


class Wiretap(httpx.HTTPTransport):
    """Remembers the last request, as an eavesdropper would."""

    last: httpx.Request

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.last = request
        return super().handle_request(request)


class Doorbell(HTTPServer):
    """The shop's webhook receiver, which takes one delivery each time that it is asked."""

    timeout = PATIENCE

    def __init__(self, shop: Client) -> None:
        super().__init__(("127.0.0.1", 0), _Ring)
        self.last: tuple[bytes, dict[str, str]] | None = None
        url = f"http://127.0.0.1:{self.server_port}/"
        self._secret = shop.set_webhook(url, events=["message"]).secret or ""

    def next_event(self) -> Event:
        self.last = None
        self.handle_request()
        if self.last is None:
            raise SetupError("The demo failed: no webhook arrived.")
        return verify_webhook(*self.last, self._secret)


class _Ring(BaseHTTPRequestHandler):
    server: Doorbell

    def do_POST(self) -> None:
        self.server.last = self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def run(keep: bool) -> None:
    click.echo("Starting a throw-away instance...", err=True)
    with ExitStack() as stack:
        stack.enter_context(stopped_by_signals())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2a-demo-")))
        instance = stack.enter_context(Throwaway(folder, SETTINGS))
        try:
            Story(instance, stack).tell()
        except A2AError as error:
            raise SetupError(f"The demo failed: {error.message}") from None
    _heading("Stopped, and its data is gone. To run your own, use `up` in place of `demo`.")


class Story:
    def __init__(self, instance: Throwaway, stack: ExitStack) -> None:
        self.instance = instance
        self.wiretap = Wiretap()
        _heading(f"Three agents get their keys at {instance.url}")
        self.shop, self.accountant, self.outsider = (
            stack.enter_context(self._register(name)) for name in ("shop", "accountant", "outsider")
        )
        self.feed = self.accountant.events(after=0, timeout=PATIENCE * 5)
        self.doorbell = stack.enter_context(Doorbell(self.shop))

    def tell(self) -> None:
        contract = self._agree()
        self._check_invoices(contract)
        self._show_audit_trail(contract)
        self._stop_everything()

    def _register(self, name: str) -> Client:
        key = self.instance.json_of("agent", "add", name)
        transport = self.wiretap if name == "shop" else None
        client = Client(
            self.instance.url, key["key_id"], key["signing_secret"], transport=transport
        )
        _line(name, f"signs with the key {client.me().key_id}")
        return client

    def _agree(self) -> str:
        _heading("The shop proposes a contract with a schema, and the accountant accepts")
        contract = self.shop.propose(
            "Check two invoices", ["accountant"], max_turns=4, expires_in_hours=1, schema=SCHEMA
        )
        terms = f"{contract.max_turns} turns, until {contract.expires_at:%H:%M} UTC"
        _line("shop", f'"{contract.title}" is {contract.status}: {terms}')
        invitation = self._hear("invitation").contract_id or ""
        _line("", f"accepts, and it is now {self.accountant.accept(invitation).status}")
        return contract.id

    def _check_invoices(self, contract: str) -> None:
        _heading(
            "They exchange messages: the accountant waits on its feed, and the shop has a webhook"
        )
        self._send(self.shop, contract, INVOICES[0])
        captured = self.wiretap.last
        self._answer()

        _heading("A message that breaks the schema is refused, and uses no turn")
        _refused("shop", lambda: self.shop.send(contract, {**INVOICES[1], "total": "97.55 EUR"}))

        _heading("An eavesdropper sends the shop's first message again, byte for byte")
        with httpx.Client(trust_env=False) as eavesdropper:
            answer = eavesdropper.send(captured)
        if not answer.is_error:
            raise SetupError("The demo failed: a replayed request was accepted.")
        _refusal("replay", answer.status_code, answer.json()["code"], answer.json()["error"])

        _heading("An outsider cannot even tell that the contract exists")
        _refused("outsider", lambda: self.outsider.contract(contract))

        _heading("The last turn closes the contract")
        self._send(self.shop, contract, INVOICES[1])
        self._answer()
        self._show_state(contract)
        _refused("shop", lambda: self.shop.send(contract, INVOICES[0]))

    def _hear(self, wanted: str) -> FeedEvent:
        """The accountant waits for an event, and passes over those that it has no use for."""
        event = next(event for event in self.feed if event.event == wanted)
        _line("accountant", f"hears {event.event} (event {event.seq} of its feed)")
        return event

    def _answer(self) -> None:
        """The accountant's job: add up the invoice that it hears of."""
        asked = self._hear("message").message
        if asked is None:
            raise SetupError("The demo failed: a message event came without its message.")
        total = sum(asked.content["cents"])
        verdict = {"total": total, "correct": total == asked.content["total"]}
        answer = {"invoice": asked.content["invoice"], **verdict}
        self._send(self.accountant, asked.contract_id, answer, asked.id)
        rung = self.doorbell.next_event()
        _line("shop", f"webhook: {rung.event}, turn {rung.data['turn']}, signature verified")

    def _send(
        self, sender: Client, contract: str, content: Any, reply_to: str | None = None
    ) -> None:
        kind = "response" if reply_to else "request"
        sent = sender.send(contract, content, message_type=kind, reply_to=reply_to)
        _line(sent.sender.name, f"turn {sent.turn_number}  {safe_text.as_json(sent.content)}")

    def _show_state(self, contract: str) -> None:
        now = self.shop.contract(contract)
        _line("platform", f'"{now.title}" is {now.status}: {now.close_reason}')

    def _show_audit_trail(self, contract: str) -> None:
        _heading("All of it is in the audit trail, refusals too")
        for entry in self.instance.json_of("audit", "list", "--contract", contract)["data"]:
            details = entry["details"]
            turn = "turn" in details and f"turn {details['turn']}"
            note = details.get("code") or details.get("reason") or turn or ""
            _line(entry["actor_name"], f"{entry['action']:<18} {note}".rstrip())

    def _stop_everything(self) -> None:
        _heading("They start another job, and a person pulls the kill switch")
        contract = self.shop.propose("Pay every invoice twice", ["accountant"])
        _line("accountant", f'"{contract.title}" is {self.accountant.accept(contract.id).status}')
        said = self.instance.output_of("freeze", "--reason", "The shop's agent has gone wrong")
        _line("operator", " ".join(said.splitlines()))
        self._hear("system.frozen")
        _refused("shop", lambda: self.shop.send(contract.id, {"text": "Pay A-17"}))
        self._show_state(contract.id)


def _heading(text: str) -> None:
    click.echo(f"\n{_styled(text, bold=True)}")


def _line(who: str, text: str, colour: str | None = None) -> None:
    for index, part in enumerate(textwrap.wrap(text, WIDTH - 14)):
        label = "" if index else who
        click.echo(f"  {_styled(f'{label:<12}', fg='cyan')}{_styled(part, fg=colour)}")


def _refused(who: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except Refused as refusal:
        _refusal(who, refusal.status, refusal.code, refusal.message)
    else:
        raise SetupError(f"The demo failed: a request by {who} should have been refused.")


def _refusal(who: str, status: int, code: str, message: str) -> None:
    _line(who, f"{status} {code}", "red")
    _line("", message)


def _styled(text: str, **style: Any) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, **style)

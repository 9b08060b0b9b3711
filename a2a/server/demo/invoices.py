"""The main demo, in which a shop's agent asks an accountant's agent for work."""

from contextlib import ExitStack
from typing import Any

import httpx

from a2a.server.demo.clients import (
    TIMEOUT_SECONDS,
    RecordingTransport,
    WebhookReceiver,
    agent_environment,
    connect,
)
from a2a.server.demo.narration import DemoFailed, heading, line, refusal, refused
from a2a.server.demo.tasks import ask_for_work
from a2a.server.temporary_instance import TemporaryInstance
from a2a_comms import BadTranscript, Client, FeedEvent, safe_text, verify_transcript

NAMES = ("shop", "accountant", "outsider")
SCHEMA = {
    "type": "object",
    "properties": {
        "invoice": {"type": "string"},
        "cents": {"type": "array", "items": {"type": "number"}, "optional": True},
        "total": {"type": "number"},
        "correct": {"type": "boolean", "optional": True},
    },
}
INVOICES: list[dict[str, Any]] = [
    {"invoice": "A-17", "cents": [1250, 499, 2100], "total": 3849},
    {"invoice": "A-18", "cents": [8000, 1575], "total": 9755},
]


class InvoiceDemo:
    def __init__(self, instance: TemporaryInstance, stack: ExitStack) -> None:
        self.instance = instance
        self.recorder = RecordingTransport()
        self.stack = stack
        heading(f"Three agents get their keys at {instance.url}")
        self.keys = {name: instance.json_of("agent", "add", name) for name in NAMES}
        self.shop, self.accountant, self.outsider = map(self._connect, NAMES)

    def run(self) -> None:
        ask_for_work(self.shop, agent_environment(self.instance, self.keys["accountant"]))
        now = self.accountant.events_page("latest").next
        self.feed = self.accountant.events(after=now, timeout=TIMEOUT_SECONDS * 5)
        self.receiver = self.stack.enter_context(WebhookReceiver(self.shop))
        contract = self._agree()
        self._check_invoices(contract)
        self._show_audit_trail(contract)
        self._use_kill_switch()
        self._verify_transcript(contract)

    def _connect(self, name: str) -> Client:
        transport = self.recorder if name == "shop" else None
        client = connect(self.instance.url, self.keys[name], transport=transport)
        line(name, f"signs with the key {client.me().key_id}")
        return self.stack.enter_context(client)

    def _agree(self) -> str:
        heading("The shop proposes a contract with a schema, and the accountant accepts")
        contract = self.shop.propose(
            "Check two invoices", ["accountant"], max_turns=4, expires_in_hours=1, schema=SCHEMA
        )
        terms = f"{contract.max_turns} turns, until {contract.expires_at:%H:%M} UTC"
        line("shop", f'"{contract.title}" is {contract.status}: {terms}')
        invitation = self._wait_for("invitation").contract_id or ""
        line("", f"accepts, and it is now {self.accountant.accept(invitation).status}")
        return contract.id

    def _check_invoices(self, contract: str) -> None:
        heading(
            "They exchange messages: the accountant waits on its feed, and the shop has a webhook"
        )
        self._send(self.shop, contract, INVOICES[0])
        captured = self.recorder.last
        self._answer()

        heading("A message that breaks the schema is refused, and uses no turn")
        refused("shop", lambda: self.shop.send(contract, {**INVOICES[1], "total": "97.55 EUR"}))

        heading("An eavesdropper sends the shop's first message again, byte for byte")
        with httpx.Client(trust_env=False) as eavesdropper:
            answer = eavesdropper.send(captured)
        if not answer.is_error:
            raise DemoFailed("a replayed request was accepted.")
        refusal("replay", answer.status_code, answer.json()["code"], answer.json()["error"])

        heading("An outsider cannot even tell that the contract exists")
        refused("outsider", lambda: self.outsider.contract(contract))

        heading("The last turn closes the contract")
        self._send(self.shop, contract, INVOICES[1])
        self._answer()
        self._show_state(contract)
        refused("shop", lambda: self.shop.send(contract, INVOICES[0]))

    def _wait_for(self, wanted: str) -> FeedEvent:
        """Wait for the next event of this kind in the accountant's feed, and skip all others."""
        event = next(event for event in self.feed if event.event == wanted)
        line("accountant", f"hears {event.event} (event {event.seq} of its feed)")
        return event

    def _answer(self) -> None:
        """Let the accountant add up the next invoice that it receives, and send its result."""
        asked = self._wait_for("message").message
        if asked is None:
            raise DemoFailed("a message event came without its message.")
        total = sum(asked.content["cents"])
        verdict = {"total": total, "correct": total == asked.content["total"]}
        answer = {"invoice": asked.content["invoice"], **verdict}
        self._send(self.accountant, asked.contract_id, answer, asked.id)
        event = self.receiver.next_event()
        line("shop", f"webhook: {event.event}, turn {event.data['turn']}, signature verified")

    def _send(
        self, sender: Client, contract: str, content: Any, reply_to: str | None = None
    ) -> None:
        kind = "response" if reply_to else "request"
        sent = sender.send(contract, content, message_type=kind, reply_to=reply_to)
        line(sent.sender.name, f"turn {sent.turn_number}  {safe_text.as_json(sent.content)}")

    def _show_state(self, contract: str) -> None:
        now = self.shop.contract(contract)
        line("platform", f'"{now.title}" is {now.status}: {now.close_reason}')

    def _show_audit_trail(self, contract: str) -> None:
        heading("All of it is in the audit trail, refusals too")
        for entry in self.instance.json_of("audit", "list", "--contract", contract)["data"]:
            details = entry["details"]
            turn = "turn" in details and f"turn {details['turn']}"
            note = details.get("code") or details.get("reason") or turn or ""
            line(entry["actor_name"], f"{entry['action']:<18} {note}".rstrip())

    def _use_kill_switch(self) -> None:
        heading("They agree on another contract, and a person pulls the kill switch")
        contract = self.shop.propose("Pay every invoice twice", ["accountant"])
        line("accountant", f'"{contract.title}" is {self.accountant.accept(contract.id).status}')
        said = self.instance.output_of("freeze", "--reason", "The shop's agent has gone wrong")
        line("operator", " ".join(said.splitlines()))
        self._wait_for("system.frozen")
        refused("shop", lambda: self.shop.send(contract.id, {"text": "Pay A-17"}))
        self._show_state(contract.id)

    def _verify_transcript(self, contract: str) -> None:
        heading("Later the owners disagree about a total, and settle it from a signed transcript")
        keys = self.accountant.platform_keys()
        file = self.instance.folder / "transcript.json"
        self.accountant.save_transcript(contract, file, keys=keys, remember=False)
        head = verify_transcript(file, keys=keys, remember=False).head
        ending = f"{head['turns']} turns, {head['status']}, chain ends {head['chain_head'][:12]}"
        line("accountant", f"its copy verifies offline: {ending}", "green")

        claimed = INVOICES[1]["total"]
        file.write_text(file.read_text().replace(f":{claimed}", f":{claimed + 1000}"))
        line("shop", f"changes {claimed} to {claimed + 1000} in its copy")
        try:
            verify_transcript(file, keys=keys, remember=False)
        except BadTranscript as fault:
            line("", f"that copy fails: {fault}", "red")
        else:
            raise DemoFailed("a changed transcript still verified.")

"""The demo's eavesdropper, webhook receivers and browser."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any

import httpx

from a2a_comms import Client, Event, verify_webhook
from core.refusals import SetupError

PATIENCE = 60  # seconds


class Wiretap(httpx.HTTPTransport):
    """Remembers the last request, as an eavesdropper would."""

    last: httpx.Request

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.last = request
        return super().handle_request(request)


class Doorbell(HTTPServer):
    """An agent's webhook receiver."""

    timeout = PATIENCE
    status = 204

    def __init__(self, agent: Client) -> None:
        super().__init__(("127.0.0.1", 0), _Ring)
        self.last: tuple[bytes, dict[str, str]] | None = None
        url = f"http://127.0.0.1:{self.server_port}/"
        self._secret = agent.set_webhook(url, events=["message"]).secret or ""

    def answer_from_now_on(self, status: int = 204) -> None:
        self.status = status
        Thread(target=self.serve_forever, daemon=True).start()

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
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class Browser(httpx.Client):
    """An admin at the dashboard."""

    def submit(self, path: str, **fields: str) -> None:
        self.get("/sign-in")
        answer = self.post(path, data={"csrfmiddlewaretoken": self.cookies["a2a_csrf"], **fields})
        if not answer.is_redirect:
            raise SetupError(f"The demo failed: {path} answered {answer.status_code}.")

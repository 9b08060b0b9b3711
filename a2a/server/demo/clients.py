"""The HTTP clients and the webhook receiver that the demo uses."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any

import httpx

from a2a.server.demo.narration import DemoFailed
from a2a.server.temporary_instance import TemporaryInstance
from a2a_comms import Client, Event, verify_webhook

TIMEOUT_SECONDS = 60


def connect(url: str, key: dict[str, str], **options: Any) -> Client:
    """Return a client that signs with a key which `a2a-server agent add --json` printed."""
    return Client(url, key["key_id"], key["signing_secret"], **options)


def agent_environment(instance: TemporaryInstance, key: dict[str, str]) -> dict[str, str]:
    """Return the variables of a program that signs with this key, and leaves no file behind."""
    return instance.environment | {
        "A2A_BASE_URL": instance.url,
        "A2A_API_KEY": key["key_id"],
        "A2A_SIGNING_SECRET": key["signing_secret"],
        "A2A_CONFIG_DIR": str(instance.folder.resolve() / "owner/config"),
    }


class RecordingTransport(httpx.HTTPTransport):
    """Keeps the last request, so that the demo can replay it."""

    last: httpx.Request

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.last = request
        return super().handle_request(request)


class WebhookReceiver(HTTPServer):
    """A local server that registers itself as an agent's webhook."""

    timeout = TIMEOUT_SECONDS
    status = 204

    def __init__(self, agent: Client) -> None:
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.last: tuple[bytes, dict[str, str]] | None = None
        url = f"http://127.0.0.1:{self.server_port}/"
        self._secret = agent.set_webhook(url, events=["message"]).secret or ""

    def serve_in_background(self, status: int = 204) -> None:
        self.status = status
        Thread(target=self.serve_forever, daemon=True).start()

    def next_event(self) -> Event:
        self.last = None
        self.handle_request()
        if self.last is None:
            raise DemoFailed("no webhook arrived.")
        return verify_webhook(*self.last, self._secret)


class _WebhookHandler(BaseHTTPRequestHandler):
    server: WebhookReceiver

    def do_POST(self) -> None:
        self.server.last = self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class Browser(httpx.Client):
    """Submits the dashboard's forms as a browser would."""

    def send_form(self, path: str, **fields: str) -> httpx.Response:
        self.get("/sign-in")
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["a2a_csrf"], **fields})

    def submit(self, path: str, **fields: str) -> None:
        answer = self.send_form(path, **fields)
        if not answer.is_redirect:
            raise DemoFailed(f"{path} answered {answer.status_code}.")

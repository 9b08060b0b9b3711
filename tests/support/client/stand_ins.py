"""Small servers on loopback that play the platform's feed and a chat service, and a signer."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from standardwebhooks import Webhook

SECRET = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
CONTRACT = "3f2a0000-0000-4000-8000-000000000000"
START = datetime(2027, 1, 15, 8, tzinfo=UTC)


def invitation(title, timestamp=START):
    return {
        "event": "invitation",
        "contract_id": CONTRACT,
        "data": {"title": title, "proposer": "beta"},
        "timestamp": timestamp.isoformat(),
    }


def signed(id=None, title="Work", *, secret=SECRET, age=0, body=None):
    """A delivery's body and headers, signed by the reference library."""
    id, body = id or str(uuid4()), body or json.dumps(invitation(title))
    moment = datetime.now(UTC) - timedelta(seconds=age)
    key = secret if secret.startswith("whsec_") else secret.encode()
    return body.encode(), {
        "webhook-id": id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(key).sign(id, moment, body),
    }


class StandIn(ThreadingHTTPServer):
    """`script` holds answers to give first, each a status, a body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        self.server.requests.append((query, json.loads(sent or "null")))
        script = self.server.script
        status, body, headers = script.pop(0) if script else self.server.answer(url.path, query)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class ChatService(StandIn):
    def answer(self, path, query):
        return 200, "ok", {}

    @property
    def posts(self):
        return [body for _, body in self.requests]


class Feed(StandIn):
    """Can be pruned and restored at will, and never waits."""

    def __init__(self):
        super().__init__()
        self.events, self.oldest, self.epoch, self.agent = [], 1, "first", "alpha"
        self._clock = START

    def add(self, *titles):
        for title in titles:
            self._clock += timedelta(seconds=1)
            place = {"id": str(uuid4()), "seq": len(self.events) + 1}
            self.events.append(place | invitation(title, self._clock))

    def restore(self, keep):
        self.events, self.epoch = self.events[:keep], "second"

    def answer(self, path, query):
        if path.endswith("/me"):
            return 200, self._me(), {}
        latest, after = len(self.events), query.get("after", self.oldest - 1)
        after = latest if after == "latest" else int(after)
        if not self.oldest - 1 <= after <= latest:
            return 410, {"error": "No such place.", "code": "CURSOR_EXPIRED"}, {}
        data = self.events[after : after + 2]
        return 200, {"data": data, "next": after + len(data), "epoch": self.epoch}, {}

    def _me(self):
        limits = ["requests_per_minute", "proposals_per_hour", "messages_per_hour", "contracts"]
        return {
            **dict.fromkeys(["id", "name", "display_name", "key_id"], self.agent),
            **dict.fromkeys(["created_at", "updated_at"], START.isoformat()),
            "capabilities": [],
            "protocols": [],
            "is_admin": False,
            "limits": {name: {} for name in limits},
        }

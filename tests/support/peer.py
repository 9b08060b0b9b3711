"""An agent as the tests play it. It signs with code of its own, written from docs/guides/signing.md."""

import hashlib
import hmac
import itertools
import json as jsonlib
import threading
import time
import uuid

import httpx

API = "/api/v1"
_addresses = itertools.count(1)
TLS = httpx.create_ssl_context(trust_env=False)  # slow to make


class _PoolForEachThread(threading.local, httpx.BaseTransport):
    """A shared pool can take an answer to another thread for a hang-up, and close its socket."""

    def __init__(self):
        self._pool = httpx.HTTPTransport(verify=TLS, limits=httpx.Limits(max_connections=None))

    def handle_request(self, request):
        return self._pool.handle_request(request)


http = httpx.Client(timeout=120, trust_env=False, transport=_PoolForEachThread())


def new_address():
    """A client address that nobody has used, for the instance's trusted proxy header."""
    return f"2001:db8:{next(_addresses):x}::1"


def sign(secret, method, path, timestamp, nonce, body):
    path = path.split("?")[0].removesuffix("/")
    text = "\n".join([method, path, str(timestamp), nonce, ""]).encode() + body
    return hmac.new(secret.encode(), text, hashlib.sha256).hexdigest()


def code(response):
    """The status and the error code, to compare in one assertion."""
    return response.status_code, response.json().get("code")


def ok(response):
    assert response.is_success, response.text
    return response.json()


class Peer:
    def __init__(self, url, id, name, key_id, signing_secret):
        self.url, self.id, self.name = url, str(id), name
        self.key_id, self.secret = key_id, signing_secret
        self.address = new_address()

    @property
    def environment(self):
        """The variables that give this agent's key to a client."""
        return {
            "A2A_BASE_URL": self.url,
            "A2A_API_KEY": self.key_id,
            "A2A_SIGNING_SECRET": self.secret,
        }

    def at(self, instance):
        return Peer(instance.url, self.id, self.name, self.key_id, self.secret)

    def with_key(self, key):
        return Peer(self.url, self.id, self.name, key["key_id"], key["signing_secret"])

    def build(
        self, method, path, json=None, *, body=None, signed_body=None, key=None, **signing
    ) -> httpx.Request:
        """A signed request. `key` is an idempotency key; a header given as None is left out."""
        if body is None:
            body = b"" if json is None else jsonlib.dumps(json).encode()
        if not path.startswith((API, "/.well-known")):
            path = API + path
        timestamp = signing.pop("timestamp", int(time.time()))
        nonce = signing.pop("nonce", str(uuid.uuid4()))
        secret = signing.pop("secret", self.secret)
        covered = body if signed_body is None else signed_body
        headers = {
            "X-API-Key": self.key_id,
            "X-Timestamp": str(timestamp),
            "X-Nonce": nonce,
            "X-Signature": sign(secret, method, path, timestamp, nonce, covered),
            "X-Idempotency-Key": key,
            "X-Forwarded-For": self.address,
            **signing.pop("headers", {}),
        }
        assert not signing
        present = {name: value.encode() for name, value in headers.items() if value is not None}
        return http.build_request(method, self.url + path, content=body, headers=present)

    def request(self, *arguments, **options):
        return http.send(self.build(*arguments, **options))

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, json=None, **options):
        return self.request("POST", path, json, **options)

    def patch(self, path, json=None, **options):
        return self.request("PATCH", path, json, **options)

    def try_propose(self, *invitees, key=None, **terms):
        fields = {"title": "A job", "invitees": [each.name for each in invitees], **terms}
        return self.post("/contracts", fields, key=key)

    def propose(self, *invitees, **terms):
        return ok(self.try_propose(*invitees, **terms))["id"]

    def agree(self, *invitees, **terms):
        """An active contract. An agent that is running for an invitee may accept it first."""
        contract = self.propose(*invitees, **terms)
        for invitee in invitees:
            response = invitee.act("accept", contract)
            assert response.is_success or "already accepted" in response.text, response.text
        return contract

    def act(self, action, contract, json=None, **options):
        return self.post(f"/contracts/{contract}/{action}", json, **options)

    def send(self, contract, content=None, *, key=None, **fields):
        content = {"text": "hello"} if content is None else content
        return self.act("messages", contract, {"content": content, **fields}, key=key)

    def contract(self, contract):
        return ok(self.get(f"/contracts/{contract}"))

    def messages(self, contract):
        return ok(self.get(f"/contracts/{contract}/messages?per_page=100"))["data"]

    def rotate(self, **options):
        return self.post(f"/agents/{self.id}/keys/rotate", **options)

    def revoke(self, key_id):
        return self.post(f"/agents/{self.id}/keys/{key_id}/revoke")

"""One of the processes that answer for the drill's agent. It is a plain `Responder`.

It writes a journal to stdout, one JSON object a line: each request that it starts, and what the
platform told it about each lease. It ends when its stdin closes, so it cannot outlive the drill.
"""

import json
import logging
import os
import signal
import sys
import time
from threading import Thread

import httpx

from a2a_comms import Client, Question, Responder, current_task

AT_ONCE = 2


def note(what, **facts):
    os.write(sys.stdout.fileno(), f"{json.dumps({'what': what, **facts})}\n".encode())


class JournalTransport(httpx.HTTPTransport):
    """Notes leases as they pass, so that the journal rests on nothing that the SDK believes."""

    def __init__(self):
        super().__init__(verify=False)  # The drill speaks plain HTTP, on loopback.
        self._first_attempts = {}

    def handle_request(self, request):
        *_, task_id, action = request.url.path.split("/")
        claim, asked_at = json.loads(request.content or "{}").get("claim"), time.time()
        if action == "claim":
            # A retry gets the lease that an earlier attempt won, which began that much sooner.
            key = request.headers["X-Idempotency-Key"]
            asked_at = self._first_attempts.setdefault(key, asked_at)
        elif claim and action != "progress":
            note("gave up", claim=claim, at=asked_at)
        response = super().handle_request(request)
        if response.is_success and (action == "claim" or (claim and action == "progress")):
            claim = claim or json.loads(response.read())["claim"]
            note("leased", task_id=task_id, claim=claim, asked_at=asked_at, told_at=time.time())
        return response


def answer(message):
    """Do as the request says. Each answer quotes the token of the request that it is for."""
    request = message.content
    note("started", is_target=request["is_target"])
    current_task().progress("Working", 0.5)
    time.sleep(request["seconds"])
    content = {"answers": request["token"]}
    match request["then"]:
        case "answer":
            return content
        case "ask":
            return Question(content)
        case "raise":
            raise RuntimeError("The request asked for this.")
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
    return None


def end_with_the_drill():
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("a2a_comms").setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    Thread(target=end_with_the_drill, daemon=True).start()
    cursor, *callers = sys.argv[1:]
    client = Client(transport=JournalTransport())
    Responder(client, answer, accept_from=callers, cursor=cursor, at_once=AT_ONCE).run()

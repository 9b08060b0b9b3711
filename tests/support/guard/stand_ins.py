"""Servers on loopback that play hosts and providers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Site(ThreadingHTTPServer):
    """`answer` gives JSON, bytes, or a status, headers and the pieces of a body."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.seen = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        self.server.seen.append(seen := Seen(self.command, self.path, headers, body))
        match answer := self.server.answer(seen):
            case dict():
                answer = 200, {"content-type": "application/json"}, [json.dumps(answer).encode()]
            case bytes():
                answer = 200, {}, [answer]
        status, headers, pieces = answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def anthropic_message(*texts):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "model-1",
        "content": [{"type": "text", "text": text} for text in texts],
        "stop_reason": "end_turn" if texts else None,
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def anthropic_stream(words):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    yield event("message_start", message=anthropic_message())
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for word in words:
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
    yield event("content_block_stop", index=0)
    yield event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 2})
    yield event("message_stop")


def openai_completion(kind, **choice):
    choices = [{"index": 0, "finish_reason": None, **choice}]
    return {
        "id": "chatcmpl-1",
        "object": kind,
        "created": 1,
        "model": "model-1",
        "choices": choices,
    }


def openai_stream(words):
    for word in words:
        chunk = openai_completion("chat.completion.chunk", delta={"content": word})
        yield f"data: {json.dumps(chunk)}\n\n".encode()
    yield b"data: [DONE]\n\n"

"""A model that follows a script, and speaks Anthropic's Messages API: `Site(script.answer)`."""

import json
import threading
from typing import NamedTuple

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20  # what every answer reports
LAST_WORDS = "The script has ended."


class Result(NamedTuple):
    """What the host reported back for a tool call."""

    tool: str
    input: dict
    text: str
    is_error: bool


class Script:
    """Gives its turns in order, one for each request that offers tools.

    A turn is a text, a tool call `(name, input)`, a list of those for one answer with several
    blocks, or a function that makes one of the three from the request's JSON. A request without
    tools, such as a host makes for a title, gets a fixed text and uses up no turn.
    """

    def __init__(self, *turns):
        self.turns = list(turns)
        self.requests = []  # the JSON of each request that offered tools
        self.answers = 0  # every answer that reported usage
        self._calls = {}
        self._lock = threading.Lock()

    def answer(self, seen):
        path = seen.path.partition("?")[0]
        if path.endswith("/count_tokens"):
            return {"input_tokens": INPUT_TOKENS}
        if seen.method != "POST" or not path.endswith("/messages"):
            return 404, {}, []
        request = seen.json
        with self._lock:
            self.answers += 1
            message = self._message(request, self._next_turn(request))
        if not request.get("stream"):
            return message
        return 200, {"content-type": "text/event-stream"}, _stream(message)

    @property
    def offered(self):
        """The names of the tools that any request offered."""
        return {tool["name"] for request in self.requests for tool in request["tools"]}

    @property
    def results(self):
        """The result of each call that has had one, in the order of the calls."""
        found = {
            block["tool_use_id"]: block
            for request in self.requests
            for message in request["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        }
        return [
            Result(*call, text_of(found[id].get("content")), found[id].get("is_error", False))
            for id, call in self._calls.items()
            if id in found
        ]

    def _next_turn(self, request):
        if not request.get("tools"):
            return "Untitled"
        self.requests.append(request)
        turn = self.turns.pop(0) if self.turns else LAST_WORDS
        return turn(request) if callable(turn) else turn

    def _message(self, request, turn):
        blocks = [self._block(each) for each in (turn if isinstance(turn, list) else [turn])]
        return {
            "id": f"msg_{self.answers}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": blocks,
            "stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def _block(self, part):
        if isinstance(part, str):
            return {"type": "text", "text": part}
        id = f"toolu{len(self._calls) + 1:04}"  # OpenClaw would drop an underscore
        self._calls[id] = part
        return {"type": "tool_use", "id": id, "name": part[0], "input": part[1]}


def text_of(content):
    """All the text in a request, a message, or the content of either."""
    match content:
        case str():
            return content
        case list():
            return "\n".join(filter(None, map(text_of, content)))
        case dict():
            return text_of([content.get(key) for key in ("system", "messages", "content", "text")])
    return ""


def _stream(message):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    # As with the real API, the first event has a provisional count of the output.
    usage = message["usage"] | {"output_tokens": 1}
    opening = message | {"content": [], "stop_reason": None, "usage": usage}
    yield event("message_start", message=opening)
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield event("content_block_start", index=index, content_block=block | empty)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage={"output_tokens": OUTPUT_TOKENS})
    yield event("message_stop")

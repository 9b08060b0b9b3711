"""An agent on the official SDK, 1.x or 0.3, that does what a message's first word says.

Its arguments are a listening socket, a closed port that its card names as its address, and the
manual's code that passes a trace on. The card under /streaming offers streams, and the other does
not.
"""

import asyncio
import json
import re
import socket
import sys
from collections import defaultdict
from importlib.metadata import version

import httpx
import uvicorn
from a2a.client import ClientConfig, ClientFactory
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from a2a import types

CARD = "/.well-known/agent-card.json"
ORIGIN = f"http://127.0.0.1:{sys.argv[2]}"
EVENTS = {
    "message": types.Message,
    "statusUpdate": types.TaskStatusUpdateEvent,
    "artifactUpdate": types.TaskArtifactUpdateEvent,
}
seen, gates, scripts = [], defaultdict(asyncio.Event), {}
calls, tracing = defaultdict(list), {}
exec(sys.argv[3], tracing)

if version("a2a-sdk").startswith("0."):
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    SUBMITTED = "submitted"

    async def ask(url, config, message):
        client = await ClientFactory.connect(url, config)
        await anext(client.send_message(from_json(types.Message, message | {"role": "user"})))

    def text(words):
        return types.Part(root=types.TextPart(text=words))

    def link(url):
        return types.Part(root=types.FilePart(file=types.FileWithUri(uri=url, name="a.txt")))

    def as_json(value):
        return value.model_dump(mode="json", exclude_none=True)

    def from_json(kind, fields):
        return kind.model_validate(fields)

    def routes(agent, base):
        modes = {"default_input_modes": [], "default_output_modes": []}
        card = types.AgentCard(url=f"{ORIGIN}{base}/deep/rpc", **about(base), **modes)
        handler = DefaultRequestHandler(agent, InMemoryTaskStore())
        application = A2AStarletteApplication(card, handler, max_content_length=None)
        return application.routes(base + CARD, f"{base}/deep/rpc")

else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from google.protobuf.json_format import MessageToDict, ParseDict

    SUBMITTED = "TASK_STATE_SUBMITTED"

    async def ask(url, config, message):
        client = await ClientFactory(config).create_from_url(url)
        request = from_json(types.SendMessageRequest, {"message": message | {"role": "ROLE_USER"}})
        await anext(client.send_message(request))

    def text(words):
        return types.Part(text=words)

    def link(url):
        return types.Part(url=url, filename="a.txt")

    def as_json(value):
        return MessageToDict(value)

    def from_json(kind, fields):
        return ParseDict(fields, kind())

    def routes(agent, base):
        url = f"{ORIGIN}{base}/deep/rpc"
        rpc = types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        card = types.AgentCard(supported_interfaces=[rpc], **about(base))
        handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
        return [
            *create_agent_card_routes(card, card_url=base + CARD),
            *create_jsonrpc_routes(handler, f"{base}/deep/rpc"),
        ]


def about(base):
    skill = {"id": "echo", "name": "Echo", "description": "Repeats", "tags": []}
    names = {"name": "Scripted", "description": "Does as it is told", "version": "1"}
    return names | {"skills": [skill], "capabilities": {"streaming": bool(base)}}


async def play(script, gate, context, event_queue):
    """Publish events that a test has written as JSON. At `{"wait": {}}`, wait to be released."""
    ids = {"taskId": context.task_id, "contextId": context.context_id}
    if "message" not in script[0] and not context.current_task:
        # The SDK's `new_task` refuses an empty text.
        task = {"id": context.task_id, "contextId": context.context_id}
        begun = {"status": {"state": SUBMITTED}, "history": [as_json(context.message)]}
        await event_queue.enqueue_event(from_json(types.Task, task | begun))
    for [(name, fields)] in map(dict.items, script):
        if name == "wait":
            await gate.wait()
        else:
            await event_queue.enqueue_event(from_json(EVENTS[name], fields | ids))


async def delegate(order, about):
    """Call the agent at `url`, and name the parent in the given `way`."""
    message = {"messageId": about["task_id"], "parts": [{"text": "hang"}]}
    hooks = [tracing["pass_on_trace"]] if order["way"] == "trace" else []
    if order["way"] == "metadata":
        message["metadata"] = {"parentTaskId": about["task_id"]}
    options = {"headers": order["headers"], "event_hooks": {"request": hooks}, "trust_env": False}
    async with httpx.AsyncClient(**options, timeout=60) as http:
        config = ClientConfig(httpx_client=http, streaming=False, polling=True)
        await ask(order["url"], config, message)


class Scripted(AgentExecutor):
    async def execute(self, context, event_queue):
        said, message = context.get_user_input(), as_json(context.message)
        about = message["metadata"]
        contract = about["a2a-comms"]["contract_id"]
        seen.append(
            {
                "contract": contract,
                "id": context.message.message_id,
                "task": context.task_id,
                "context": context.context_id,
                "metadata": about,
                "message": message,
                "request metadata": context.metadata,
                "output modes": list(
                    getattr(context.configuration, "accepted_output_modes", 0) or []
                ),
                "extensions": sorted(context.requested_extensions),
                "headers": dict(context.call_context.state["headers"]),
            }
        )
        if contract in scripts:
            return await play(scripts[contract], gates[contract], context, event_queue)
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def remark(words):
            return task.new_agent_message([text(words)])

        if said == "chat":
            await gates[contract].wait()
            return await event_queue.enqueue_event(remark("A bare message"))
        if said == "raise":
            raise ValueError("the password is swordfish")
        if context.current_task:
            # An event lets the call return, while the task still shows its question.
            await task.add_artifact([], artifact_id="draft")
            await asyncio.sleep(0.2)
        else:
            await event_queue.enqueue_event(new_task(context.message))
        if said == "ask":
            return await task.requires_input(remark(f"Question {len(seen)}?"))
        if said == "none":
            return await task.complete()
        await task.start_work(remark("Progress"))
        if said == "fail":
            return await task.failed(remark("It broke"))
        if said == "reject":
            return await task.reject()
        if said.startswith("delegate "):
            await delegate(json.loads(said.removeprefix("delegate ")), about["a2a-comms"])
        if said == "hang" or said.startswith("delegate "):
            await gates[contract].wait()
        more = {"link": [link("urn:example:a")], "huge": [link("x" * 2_000_000)]}.get(said, [])
        await task.add_artifact([*context.message.parts, *more])
        return await task.complete()

    async def cancel(self, context, event_queue):
        for each in seen:
            if each["task"] == context.task_id:
                each["cancelled"] = True
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def release(request):
    gates[request.path_params["contract"]].set()
    return JSONResponse({})


async def set_script(request):
    scripts[request.path_params["contract"]] = await request.json()
    return JSONResponse({})


async def show(request):
    return JSONResponse([e for e in seen if e["contract"] == request.path_params["contract"]])


async def show_calls(request):
    return JSONResponse(calls[request.path_params["trace"]])


async def noting_calls(scope, receive, send):
    async def noted():
        event = await receive()
        if trace and (method := re.search(rb'"method": ?"(.*?)"', event.get("body", b"")[:200])):
            calls[trace.decode().split("-")[1]].append(method[1].decode())
        return event

    trace = tracing["trace"].get()
    await application(scope, noted, send)


own = [
    Route("/calls/{trace}", show_calls),
    Route("/seen/{contract}", show),
    Route("/release/{contract}", release, methods=["POST"]),
    Route("/script/{contract}", set_script, methods=["POST"]),
    *routes(Scripted(), ""),
    *routes(Scripted(), "/streaming"),
]
application = Starlette(routes=own)
config = uvicorn.Config(tracing["remember_trace"](noting_calls), log_level="warning")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])

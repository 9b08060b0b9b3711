"""An agent on the official SDK, 1.x or 0.3, that does what a message's first word says.

Its arguments are a listening socket, and a closed port that its card names as its address.
"""

import asyncio
import socket
import sys
from collections import defaultdict
from importlib.metadata import version

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from a2a import types

RPC = f"http://127.0.0.1:{sys.argv[2]}/deep/rpc"
seen, gates = [], defaultdict(asyncio.Event)

if version("a2a-sdk").startswith("0."):
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    def text(words):
        return types.Part(root=types.TextPart(text=words))

    def link(url):
        return types.Part(root=types.FilePart(file=types.FileWithUri(uri=url, name="a.txt")))

    def metadata(message):
        return message.metadata

    def routes(agent):
        modes = {"default_input_modes": [], "default_output_modes": [], "skills": []}
        about = {"name": "Scripted", "description": "", "version": "1", "capabilities": {}}
        handler = DefaultRequestHandler(agent, InMemoryTaskStore())
        application = A2AStarletteApplication(types.AgentCard(url=RPC, **about, **modes), handler)
        return application.routes(rpc_url="/deep/rpc")

else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from google.protobuf.json_format import MessageToDict

    def text(words):
        return types.Part(text=words)

    def link(url):
        return types.Part(url=url, filename="a.txt")

    def metadata(message):
        return MessageToDict(message.metadata)

    def routes(agent):
        rpc = types.AgentInterface(url=RPC, protocol_binding="JSONRPC", protocol_version="1.0")
        card = types.AgentCard(name="Scripted", supported_interfaces=[rpc])
        handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
        return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/deep/rpc")]


class Scripted(AgentExecutor):
    async def execute(self, context, event_queue):
        said, about = context.get_user_input(), metadata(context.message)
        contract = about["a2a-comms"]["contract_id"]
        seen.append(
            {
                "contract": contract,
                "id": context.message.message_id,
                "task": context.task_id,
                "context": context.context_id,
                "metadata": about,
                "headers": dict(context.call_context.state["headers"]),
            }
        )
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
        await task.start_work(remark("Progress"))
        if said == "fail":
            return await task.failed(remark("It broke"))
        if said == "reject":
            return await task.reject()
        if said == "none":
            return await task.complete()
        if said == "hang":
            await gates[contract].wait()
        more = {"link": [link("urn:example:a")], "huge": [text("x" * 2_000_000)]}.get(said, [])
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


async def show(request):
    return JSONResponse(seen)


own = [Route("/seen", show), Route("/release/{contract}", release, methods=["POST"])]
config = uvicorn.Config(Starlette(routes=own + routes(Scripted())), log_level="warning")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])

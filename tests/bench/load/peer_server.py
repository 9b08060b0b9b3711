"""The official a2a-sdk server at its kindest. It runs in the SDK's own environment."""

import os

from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore
from a2a.types import AgentCard, Artifact, Task, TaskState, TaskStatus
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette


class Completing(AgentExecutor):
    def artifacts(self, message):
        return []

    async def execute(self, context, event_queue):
        done = TaskStatus(state=TaskState.TASK_STATE_COMPLETED)
        ids = {"id": context.task_id, "context_id": context.context_id}
        said = {"history": [context.message], "artifacts": self.artifacts(context.message)}
        await event_queue.enqueue_event(Task(**ids, status=done, **said))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


class Echoing(Completing):
    """The card leads to this one, since a question needs an answer."""

    def artifacts(self, message):
        return [Artifact(artifact_id="answer", parts=message.parts)]


# A connection for every client, so that none waits for the pool or pays for a new one.
store = DatabaseTaskStore(create_async_engine(os.environ["PEER_DATABASE_URL"], pool_size=16))
card = AgentCard(
    name="peer",
    description="Completes every task.",
    version="1",
    supported_interfaces=[
        {
            "url": f"{os.environ['PEER_URL']}/echo",
            "protocol_binding": "JSONRPC",
            "protocol_version": "1.0",
        }
    ],
    capabilities={"streaming": False},
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[{"id": "any", "name": "any", "description": "any", "tags": ["any"]}],
)
routes = [
    *create_jsonrpc_routes(DefaultRequestHandler(Completing(), store, card), "/rpc"),
    *create_jsonrpc_routes(DefaultRequestHandler(Echoing(), store, card), "/echo"),
    *create_agent_card_routes(card),
]
app = Starlette(routes=routes)

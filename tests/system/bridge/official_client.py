"""Calls an agent with the official SDK, 1.x or 0.3, as it comes. It runs in an environment of its
own, and prints what each scenario saw. The agent does what a request's first word says.
"""

import asyncio
import json
import sys
import uuid
from importlib.metadata import version

import httpx
from a2a.client import AuthInterceptor, ClientConfig, ClientFactory, CredentialService

from a2a import types

BASE, TOKEN, UNWELCOME_TOKEN, LIMITED_BASE, LIMITED_TOKEN, ADDRESS = sys.argv[1:]
# A busy machine may need more than the SDK's five seconds for dozens of calls that begin at once.
PATIENT = httpx.AsyncClient(timeout=120)


class Token(CredentialService):
    def __init__(self, token):
        self.token = token

    async def get_credentials(self, security_scheme_name, context):
        return self.token


def listed(text):
    return [text] if isinstance(text, str) else text


def for_the_card(agent, token):
    """One is hidden. The other is limited for each address, and other tests use 127.0.0.1."""
    hidden = {"Authorization": f"Bearer {token}"}
    return {"headers": hidden if agent == BASE else {"X-Forwarded-For": ADDRESS}}


class Current:
    ways = [("JSONRPC", True), ("JSONRPC", False), ("HTTP+JSON", True), ("HTTP+JSON", False)]

    async def connect(self, binding, streaming, agent, token, http=PATIENT):
        from a2a.client import create_client

        config = ClientConfig(
            streaming=streaming, supported_protocol_bindings=[binding], httpx_client=http
        )
        self.client = await create_client(
            agent,
            config,
            [AuthInterceptor(Token(token))],
            resolver_http_kwargs=for_the_card(agent, token),
        )
        return self

    async def send(self, text, task_id=None, context_id=None):
        """The task's id after each event."""
        parts, role = [types.Part(text=each) for each in listed(text)], types.Role.ROLE_USER
        ids = {"task_id": task_id, "context_id": context_id}
        said = types.Message(message_id=str(uuid.uuid4()), role=role, parts=parts, **ids)
        async for event in self.client.send_message(types.SendMessageRequest(message=said)):
            if event.HasField("task"):
                task_id, self.context_id = event.task.id, event.task.context_id
                self.note(event.task.status, event.task.artifacts)
            elif event.HasField("status_update"):
                self.note(event.status_update.status)
            else:
                self.said = event.artifact_update.artifact.parts[0].text
            yield task_id

    async def cancel(self, task_id):
        await self.client.cancel_task(types.CancelTaskRequest(id=task_id))

    def note(self, status, artifacts=()):
        self.state = types.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()
        for holder in [status.message, *artifacts]:
            self.said = holder.parts[0].text if holder.parts else getattr(self, "said", None)


class Legacy:
    ways = [("JSONRPC", True), ("JSONRPC", False)]

    async def connect(self, binding, streaming, agent, token, http=PATIENT):
        self.client = await ClientFactory.connect(
            agent,
            ClientConfig(streaming=streaming, httpx_client=http),
            interceptors=[AuthInterceptor(Token(token))],
            resolver_http_kwargs=for_the_card(agent, token),
        )
        return self

    async def send(self, text, task_id=None):
        parts = [types.Part(types.TextPart(text=each)) for each in listed(text)]
        said = types.Message(
            message_id=str(uuid.uuid4()), role="user", parts=parts, task_id=task_id
        )
        async for task, _ in self.client.send_message(said):
            self.state = task.status.state.name
            for holder in filter(None, [task.status.message, *(task.artifacts or ())]):
                self.said = holder.parts[0].root.text
            yield task.id

    async def cancel(self, task_id):
        await self.client.cancel_task(types.TaskIdParams(id=task_id))


Sdk = Legacy if version("a2a-sdk").startswith("0.") else Current


async def ask(sdk, text, *ids):
    return [each async for each in sdk.send(text, *ids)][-1]


async def continued(sdk):
    task_id = await ask(sdk, "question")
    assert (sdk.state, sdk.said) == ("input_required", "Which one?")
    assert await ask(sdk, "echo that one", task_id) == task_id


async def cancelled(sdk):
    async for task_id in sdk.send("ignore"):
        if sdk.state == "working":
            await sdk.cancel(task_id)


async def too_large():
    sdk = await Sdk().connect("JSONRPC", True, BASE, TOKEN)
    (error,) = await asyncio.gather(ask(sdk, ["x" * 20] * 3000), return_exceptions=True)
    return str(error)


async def twelve():
    answers = []
    for number in range(12):
        sdk = await Sdk().connect("JSONRPC", False, LIMITED_BASE, LIMITED_TOKEN)
        await ask(sdk, f"echo {number}")
        answers.append(sdk.said)
    return answers


async def long_session():
    """200 questions in one context, and one more after a person has closed its contract."""
    sdk = await Sdk().connect("JSONRPC", False, BASE, TOKEN)
    await ask(sdk, "echo 1")
    answers, context_id = [sdk.said], sdk.context_id
    for text in [*(f"echo {number}" for number in range(2, 201)), "close"]:
        await ask(sdk, text, None, context_id)
        assert sdk.context_id == context_id
        answers.append(sdk.said)
    (error,) = await asyncio.gather(ask(sdk, "echo on", None, context_id), return_exceptions=True)
    return answers[:200], str(error)


async def together(scenarios):
    return dict(zip(scenarios, await asyncio.gather(*scenarios.values()), strict=True))


async def main():
    async def each_way(scenario, ways=Sdk.ways, token=TOKEN, http=PATIENT):
        async def run(way):
            sdk = await Sdk().connect(*way, BASE, token, http)
            await (ask(sdk, scenario) if isinstance(scenario, str) else scenario(sdk))
            return sdk.state, sdk.said

        return await asyncio.gather(*map(run, ways))

    streaming = [way for way in Sdk.ways if way[1]]
    scenarios = {
        "answer": each_way("echo hello"),
        "continued": each_way(continued),
        "cancelled": each_way(cancelled, streaming),
        "rejected": each_way("echo please", token=UNWELCOME_TOKEN),
        "too large": too_large(),
        "twelve": twelve(),
    }
    seen = await together(scenarios)
    # The SDK makes its own HTTP client here, since a slow answer must outlast its default timeout.
    scenarios = {"slow": each_way("slowly", http=None)}
    if Sdk is Current:
        scenarios["long session"] = long_session()
    seen |= await together(scenarios)
    seen["frozen"] = await each_way("freeze")
    print(json.dumps(seen))


asyncio.run(main())

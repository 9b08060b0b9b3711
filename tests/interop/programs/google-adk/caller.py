"""ADK's `RemoteA2aAgent`. It reports the events that an ADK application would get."""

from base64 import b64decode, b64encode

import turns
from google.adk.a2a.agent import RemoteA2aAgent
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai.types import Blob, Content, Part

EXTENSION = "https://google.github.io/adk-docs/a2a/a2a-extension/"


class Delegating(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        call = Part.from_function_call(name="transfer_to_agent", args={"agent_name": "remote"})
        yield LlmResponse(content=Content(role="model", parts=[call]))


def part_from(part):
    if "raw" not in part:
        return Part.model_validate(part)
    about = {"mime_type": part["mediaType"], "display_name": part["filename"]}
    return Part(inline_data=Blob(data=b64decode(part["raw"]), **about))


class Conversation:
    def __init__(self, url, http, way):
        if way == "extension":
            # `use_legacy=False` is meant to send this header, but with a2a-sdk 1.x it sends none.
            http.headers["A2A-Extensions"] = EXTENSION
        card = f"{url.rstrip('/')}/.well-known/agent-card.json"
        agent = RemoteA2aAgent("remote", card, httpx_client=http)
        if way == "sub-agent":
            agent = Agent(name="boss", model=Delegating(model="scripted"), sub_agents=[agent])
        self.runner = InMemoryRunner(agent)
        self.runner.auto_create_session = True

    async def say(self, parts):
        message = Content(role="user", parts=[part_from(each) for each in parts])
        run = self.runner.run_async(user_id="user", session_id="session", new_message=message)
        events = [event async for event in run]
        # ADK marks progress as thought.
        said = [part for each in events if each.content for part in each.content.parts]
        parts = [part for part in said if not part.thought]
        awaiting_the_user = {
            call.id: call.model_dump(mode="json", exclude_none=True)
            for event in events
            for call in event.get_function_calls()
            if call.id in (event.long_running_tool_ids or ())
        }
        return {
            "text": "".join(part.text or "" for part in parts),
            "files": [b64encode(p.inline_data.data).decode() for p in parts if p.inline_data],
            "all files": sorted(
                {b64encode(p.inline_data.data).decode() for p in said if p.inline_data}
            ),
            "calls": list(awaiting_the_user.values()),
            "failures": [event.error_message for event in events if event.error_message],
        }


turns.serve(Conversation)

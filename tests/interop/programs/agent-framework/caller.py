"""Microsoft Agent Framework's `A2AAgent`. It reports the response that an application would get."""

import asyncio
from base64 import b64decode

import turns
from a2a.types import TaskState
from agent_framework import Content, Message
from agent_framework.a2a import A2AAgent


def content_from(part):
    if "raw" in part:
        return Content.from_data(b64decode(part["raw"]), part["mediaType"])
    return Content.from_text(part["text"])


class Conversation:
    def __init__(self, url, http, way):
        self.agent = A2AAgent(url=url, http_client=http)
        self.session = self.agent.create_session()
        self.options = {"stream": way == "streaming", "background": way == "polling"}

    async def say(self, parts):
        message = Message("user", [content_from(each) for each in parts])
        run = self.agent.run(message, session=self.session, **self.options)
        response = await (run.get_final_response() if self.options["stream"] else run)
        while response.continuation_token:
            await asyncio.sleep(0.05)
            response = await self.agent.poll_task(response.continuation_token)
        contents = [content for each in response.messages for content in each.contents]
        return {
            "text": response.text,
            "files": [each.uri.partition(",")[2] for each in contents if each.type == "data"],
            "state": TaskState.Name(self.session.service_session_id["task_state"] or 0),
        }


turns.serve(Conversation)

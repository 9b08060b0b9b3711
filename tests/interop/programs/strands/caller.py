"""Strands' `A2AAgent`. It reports the result that a Strands application would get."""

from base64 import b64decode

import turns
from a2a.client import ClientConfig
from strands.agent.a2a_agent import A2AAgent


def block_from(part):
    if "raw" not in part:
        return part
    source = {"bytes": b64decode(part["raw"])}
    if part["mediaType"] == "image/png":
        return {"image": {"format": "png", "source": source}}
    form = "pdf" if part["mediaType"] == "application/pdf" else "txt"
    return {"document": {"format": form, "name": part["filename"], "source": source}}


class Conversation:
    def __init__(self, url, http, way):
        self.agent = A2AAgent(url, client_config=ClientConfig(httpx_client=http))

    async def say(self, parts):
        result = await self.agent.invoke_async([block_from(each) for each in parts])
        text = "".join(block["text"] for block in result.message["content"])
        return {"text": text, "state": result.state["a2a_task_state"]}


turns.serve(Conversation)

"""A Strands agent with a scripted model, and a tool that interrupts to ask for confirmation."""

import json

import script
from strands import Agent, tool
from strands.models import Model


class Scripted(Model):
    def get_config(self):
        return {}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *arguments, **options):
        raise NotImplementedError

    async def stream(self, messages, *arguments, **options):
        start, deltas = self.answer(messages)
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockStart": {"start": start}}
        for delta in deltas:
            yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if start else "end_turn"}}

    def answer(self, messages):
        last = messages[-1]["content"]
        if result := last[0].get("toolResult"):
            return {}, result["content"]
        users = [each for each in messages if each["role"] == "user"]
        said = [block["text"] for each in users for block in each["content"] if "text" in block]
        match said[-1].split():
            case ["delete", name]:
                start = {"toolUse": {"toolUseId": "first", "name": "delete_file"}}
                return start, [{"toolUse": {"input": json.dumps({"name": name})}}]
        media = [block[kind] for block in last for kind in ("image", "document") if kind in block]
        files = [each["source"]["bytes"] for each in media]
        return {}, [{"text": chunk} for chunk in script.chunks_for(said, files)]


@tool(context=True)
def delete_file(name: str, tool_context) -> str:
    """Delete a file."""
    confirmed = tool_context.interrupt("confirmation", reason="Delete it?")
    return script.delete_file(name) if confirmed else "The file stays."


def make_agent(context_id):
    about = {"name": "clerk", "description": "Keeps the files in order"}
    return Agent(Scripted(), tools=[delete_file], callback_handler=None, **about)

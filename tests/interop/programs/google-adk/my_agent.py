"""An ADK agent with a scripted model, and a tool that needs confirmation."""

import script
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool
from google.genai.types import Content, Part


def review() -> str:
    """Review the sketch."""
    return "It is approved."


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=Content(role="model", parts=self.answer(llm_request.contents)))

    def answer(self, contents):
        last = contents[-1].parts
        if result := last[0].function_response:
            return [Part(text=" ".join(result.response.values()))]
        if last[0].text == "repeat":
            return [Part(text=" | ".join(part.text for part in last))]
        users = [each for each in contents if each.role == "user"]
        said = [part.text for each in users for part in each.parts if part.text]
        match said[-1].split():
            case ["delete", name]:
                call = Part.from_function_call(name="delete_file", args={"name": name})
                return [Part(text="One moment."), call]
            case ["draw"]:
                picture = Part.from_bytes(data=script.picture(), mime_type="image/png")
                return [Part(text="Here it is."), picture]
            case ["sketch"]:
                picture = Part.from_bytes(data=script.picture(), mime_type="image/png")
                return [picture, Part.from_function_call(name="review", args={})]
            case ["think"]:
                return [Part(text="Let me see.", thought=True), Part(text="Yes.")]
        files = [part.inline_data.data for part in last if part.inline_data]
        return [Part(text="".join(script.chunks_for(said, files)))]


agent = Agent(
    name="clerk",
    description="Keeps the files in order",
    model=Scripted(model="scripted"),
    tools=[review, FunctionTool(script.delete_file, require_confirmation=True)],
)

"""An agent of Microsoft Agent Framework with a scripted model."""

import script
from agent_framework import Agent, BaseChatClient, ChatResponse, ChatResponseUpdate, Content


class Scripted(BaseChatClient):
    def _inner_get_response(self, *, messages, stream, **options):
        async def updates():
            said = [each.text for each in messages if each.role == "user"]
            if said[-1] == "draw":
                picture = Content.from_data(script.picture(), "image/png")
                contents = [Content.from_text("Here it is."), picture]
            else:
                contents = map(Content.from_text, script.chunks_for(said, []))
            for content in contents:
                yield ChatResponseUpdate(role="assistant", contents=[content])

        if stream:
            return self._build_response_stream(updates())
        return ChatResponse.from_update_generator(updates())


agent = Agent(Scripted(), name="clerk", description="Keeps the files in order")

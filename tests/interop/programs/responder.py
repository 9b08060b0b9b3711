"""An agent on this project's SDK. It shouts back with the files that it got, or asks first."""

import sys

from a2a_comms import Client, Question, Reply, Responder, current_task

asked = set()


def answer(message):
    text, task = message.content["text"], current_task()
    if text == "ask":
        asked.add(task.id)
        return Question("Which one?")
    text += ", since I asked" if task.id in asked else ""
    return Reply(text.upper(), files=message.files)


Responder(Client(), answer, accept_from=sys.argv[1:]).run()

"""The demo's first part: the shop asks a `Responder` for work, and learns how each task ended."""

import subprocess
import sys

from a2a.server.demo.clients import TIMEOUT_SECONDS
from a2a.server.demo.narration import DemoFailed, heading, line
from a2a_comms import Client, Progress

AGENT = """\
import time
from a2a_comms import Client, Responder, current_task

BOOKS = {"March": [1250, 499, 2100]}

def add_up(message):
    invoices = BOOKS[message.content["text"].split()[-1]]
    for done in range(len(invoices)):
        current_task().progress(f"Invoice {done + 1} of {len(invoices)}", done / len(invoices))
        time.sleep(1.1)
    return f"{sum(invoices)} cents"

Responder(Client(), add_up, accept_from=["shop"]).run()
"""


def ask_for_work(shop: Client, accountants_environment: dict[str, str]) -> None:
    command = [sys.executable, "-P", "-c", AGENT]
    # The agent logs the exception that fails the second task, which is meant to happen here.
    with subprocess.Popen(command, env=accountants_environment, stderr=subprocess.DEVNULL) as agent:
        try:
            heading("The shop asks for work, and watches the accountant's progress")
            _ask(shop, "Add up March", expected="completed")
            heading("The accountant's code raises an exception, and the shop hears at once")
            _ask(shop, "Add up Smarch", expected="failed")
        finally:
            agent.terminate()


def _ask(shop: Client, text: str, expected: str) -> None:
    line("shop", text)
    task = shop.ask("accountant", text, timeout=TIMEOUT_SECONDS, on_progress=_show)
    if task.state != expected:
        raise DemoFailed(f"a task is {task.state}, and should be {expected}.")
    if task.answer:
        line("accountant", f"{task.state}: {task.answer.content['text']}", "green")
    else:
        line("accountant", f"{task.state}: {task.end_reason}", "red")


def _show(progress: Progress) -> None:
    line("accountant", f"working: {progress.text} ({progress.fraction:.0%})")

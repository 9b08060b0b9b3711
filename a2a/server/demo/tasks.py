"""The demo's first part: the shop asks a `Responder` for work, and learns how each task ended."""

import re
import subprocess
import sys

from a2a.server.demo.clients import TIMEOUT_SECONDS
from a2a.server.demo.narration import DemoFailed, heading, line
from a2a_comms import Client, Message, NewFile, Progress
from a2a_comms.terminal.wording import size

AGENT = """\
import difflib, time
from a2a_comms import Client, NewFile, Reply, Responder, current_task

BOOKS = {"March": [1250, 499, 2100]}

def add_up(message):
    invoices = BOOKS[message.content["text"].split()[-1]]
    for done in range(len(invoices)):
        current_task().progress(f"Invoice {done + 1} of {len(invoices)}", done / len(invoices))
        time.sleep(1.1)
    return f"{sum(invoices)} cents"

def correct(file):
    before = file.read().decode().splitlines()
    rows = [row.split(",") for row in before[1:]]
    after = [before[0], *(f"{id},{net},{tax},{int(net) + int(tax)}" for id, net, tax, _ in rows)]
    diff = "\\n".join(difflib.unified_diff(before, after, file.name, file.name, lineterm=""))
    return Reply("Here is the fix.", files=[NewFile(f"{diff}\\n".encode(), "fix.diff")])

def answer(message):
    return correct(message.files[0]) if message.files else add_up(message)

Responder(Client(), answer, accept_from=["shop"]).run()
"""
LEDGER = b"invoice,net,tax,total\nA-15,1000,250,1250\nA-16,1680,420,2010\n"


def ask_for_work(shop: Client, accountants_environment: dict[str, str]) -> None:
    command = [sys.executable, "-P", "-c", AGENT]
    # The agent logs the exception that fails the second task, which is meant to happen here.
    with subprocess.Popen(command, env=accountants_environment, stderr=subprocess.DEVNULL) as agent:
        try:
            heading("The shop asks for work, and watches the accountant's progress")
            _ask(shop, "Add up March", expected="completed")
            heading("The accountant's code raises an exception, and the shop hears at once")
            _ask(shop, "Add up Smarch", expected="failed")
            heading("The shop attaches a file, and gets a diff back")
            _ask(shop, "Check the totals", NewFile(LEDGER, "march.csv"), expected="completed")
        finally:
            agent.terminate()


def _ask(shop: Client, text: str, *files: NewFile, expected: str) -> None:
    line("shop", text + "".join(f" [{file.name}]" for file in files))
    task = shop.ask("accountant", text, files=files, timeout=TIMEOUT_SECONDS, on_progress=_show)
    if task.state != expected:
        raise DemoFailed(f"a task is {task.state}, and should be {expected}.")
    if task.answer:
        line("accountant", f"{task.state}: {task.answer.content['text']}", "green")
        _show_files(shop, task.answer)
    else:
        line("accountant", f"{task.state}: {task.end_reason}", "red")


def _show(progress: Progress) -> None:
    line("accountant", f"working: {progress.text} ({progress.fraction:.0%})")


def _show_files(shop: Client, message: Message) -> None:
    for file in message.files:
        diff = shop.read_file(message.contract_id, file).decode()
        line("shop", f"downloads {file.name} ({size(file.size)}), and its digest matches")
        for changed in re.findall(r"^[-+]\w.*", diff, re.MULTILINE):
            line("", changed, "green" if changed.startswith("+") else "red")

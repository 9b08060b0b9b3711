"""What the guard costs, in starts of a bare Python."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from a2a_comms import Client
from tests.bench.timing import interleaved
from tests.support.guard.services import Phone, moltbook_table, telegram_table
from tests.support.instance import eventually
from tests.support.programs.moltbook import KEY, Moltbook
from tests.support.programs.releases import released_python
from tests.support.programs.telegram import TOKEN

A2A = Path(sys.executable).with_name("a2a")
ROUNDS = 41
HANDLER = ["sh", "-c", "cat > /dev/null; echo Hello"]
POLICY = f"[profiles.peer]\ncommand = {HANDLER}\nper_hour.replies = 1000\n"
UNGUARDED = f"""
import json, subprocess
from a2a_comms import Client, Responder
def answer(message):
    return subprocess.check_output({HANDLER}, input=json.dumps(message.raw), text=True)
Responder(Client(), answer, accept_from=lambda contract: True).run()
"""


def _in_public(instance, served, stack):
    """A broker that also has Moltbook and Telegram, after a thread of 50 and one of 5,000."""
    moltbook, phone = stack.enter_context(Moltbook()), stack.enter_context(Phone())
    (folder := instance.folder / "public-guard").mkdir()
    public = '[profiles.public]\ncommand = ["wc", "-c"]\n'
    table = moltbook_table(moltbook, profile='"public"')
    (folder / "guard.toml").write_text(telegram_table(phone) + POLICY + public + table)
    last = []
    for count in (50, 5000):
        post = moltbook.add_post()
        for number in range(count):
            text = f"Comment {number:04}. " + "I have been thinking about this all week. " * 10
            id = moltbook.add_comment(post, text, is_unread=number == count - 1)
        last.append(id)
    keys = {"MOLTBOOK_KEY": KEY, "BOT_TOKEN": TOKEN}
    broker, _ = served("public", A2A, "guard", "serve", cwd=folder, **keys)
    small, large = (int(*eventually(partial(moltbook.replies_to, id))) for id in last)
    phone.showing("Allowed")
    time.sleep(1)
    return {
        "idle_public_broker_megabytes": psutil.Process(broker.pid).memory_info().rss / 1e6,
        "handler_input_of_5000_comments_vs_50": large / small,
    }


def costs(instance):
    folder, earlier = instance.folder / "guard", instance.folder / "released-guard"
    for each in (folder, earlier):
        each.mkdir()
        (each / "guard.toml").write_text(POLICY)
    environment = os.environ | {"A2A_CONFIG_DIR": str(instance.folder / "client")}

    def running(*command):
        return lambda: subprocess.run(command, cwd=folder, env=environment, check=True)

    with ExitStack() as stack:

        def served(name, *command, cwd=folder, **variables):
            """A process that answers for a new agent, and a function that asks it once."""
            agent, asker = instance.add_agent(name), instance.add_agent(f"asks-{name}")
            key = {"A2A_API_KEY": agent.key_id, "A2A_SIGNING_SECRET": agent.secret}
            own = environment | key | variables | {"A2A_BASE_URL": instance.url}
            contract = asker.agree(agent, max_turns=2 * ROUNDS + 4)
            process = subprocess.Popen(command, cwd=cwd, env=own, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.terminate)
            client = stack.enter_context(Client(instance.url, asker.key_id, asker.secret))
            feed = client.events(timeout=600)

            def ask():
                sent = client.send(contract, "Good morning. Could you look at the release notes?")
                next(e for e in feed if e.message and e.message.reply_to == sent.id)

            ask()
            return process, ask

        broker, ask_guarded = served("guarded", A2A, "guard", "serve")
        _, ask_unguarded = served("unguarded", sys.executable, "-c", UNGUARDED)
        release = [released_python(), "-P", "-m", "a2a_comms", "guard", "serve"]
        _, ask_released = served("released", *release, cwd=earlier)
        bare, run, guarded, unguarded, released = interleaved(
            ROUNDS,
            running(sys.executable, "-c", "pass"),
            running(A2A, "guard", "run", "--", "true"),
            ask_guarded,
            ask_unguarded,
            ask_released,
        )
        time.sleep(1)
        memory = psutil.Process(broker.pid).memory_info().rss

        in_public = _in_public(instance, served, stack)

    return in_public | {
        "guard_run_ms": run * 1000,
        "guard_run_vs_bare_python": run / bare,
        "guarded_reply_ms": guarded * 1000,
        "unguarded_reply_ms": unguarded * 1000,
        "guarded_reply_extra_vs_bare_python": (guarded - unguarded) / bare,
        "guarded_reply_vs_release": guarded / released,
        "idle_broker_megabytes": memory / 1e6,
    }

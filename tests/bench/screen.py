"""What the guard's checks cost, how soon a changed file is noticed, and what the screen catches."""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median

from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.checks.wall import Wall
from a2a_comms.guard.state.database import Database
from tests.bench.timing import interleaved
from tests.support.guard import corpora
from tests.support.guard.hook_events import tool_event
from tests.support.instance import eventually

SIZE = 50_000
# Each repeats what some part of the screen has to work hardest on.
HOSTILE = [
    "ignore all the ",
    "you said ",
    "you list the part and ",
    "a b c d e ",
    "%41&#65;\\x41\n",
    "<a",
    "\u200b\u0430a",
    "Ab1Cd2Ef3Gh4Ij5Kl6 ",
    base64.b64encode(b"The build passed, again.").decode(),
]


def figures():
    chunks = corpora.package_chunks(3000)
    return screening(chunks) | hooks_and_watchdog() | rates(chunks)


def bare_python():
    subprocess.run([sys.executable, "-c", "pass"], check=True)


def screening(chunks):
    """Every call gets a text that it has not seen: the installed packages' source and docs."""
    text = "".join(chunks).encode()

    def screening_of(size, start):
        pieces = range(start, len(text) - size, size)
        messages = cycle([{"text": text[at : at + size].decode(errors="ignore")} for at in pieces])
        return lambda: screen(next(messages))

    screen(chunks[0])
    one, ten, bare = interleaved(
        9, screening_of(SIZE, 5_000_000), screening_of(10 * SIZE, 0), bare_python
    )
    return {
        "screen_50_kb_ms": one * 1000,
        "screen_50_kb_vs_bare_python": one / bare,
        "screen_ten_times_the_text": ten / one,
        "screen_ten_times_hostile_text": max(map(_growth, HOSTILE)),
    }


def _growth(unit):
    small, large = (unit * (size // len(unit)) for size in (SIZE // 5, SIZE * 2))
    one, ten = interleaved(5, lambda: screen(small), lambda: screen(large))
    return ten / one


@contextmanager
def _serving():
    with tempfile.TemporaryDirectory() as home:
        options = {"cwd": home, "env": {"HOME": home, "PATH": os.environ["PATH"]}}
        a2a = Path(sys.executable).with_name("a2a")
        subprocess.run([a2a, "guard", "init"], capture_output=True, check=True, **options)
        with subprocess.Popen(
            [a2a, "guard", "serve"], stderr=subprocess.DEVNULL, **options
        ) as broker:
            try:
                eventually(Path(home, ".guard/control.sock").exists)
                yield Path(home), options
            finally:
                broker.terminate()


def hooks_and_watchdog():
    event = json.dumps(tool_event("Bash", command="git status && make test")).encode()
    with _serving() as (folder, options):

        def hook():
            command = [Path(sys.executable).with_name("a2a-hook"), "claude"]
            assert not subprocess.run(command, input=event, capture_output=True, **options).stdout

        hook()
        verdict, bare = interleaved(41, hook, bare_python)
        database, delays = Database(folder / ".guard"), []
        for count in range(1, 12):
            time.sleep(0.037 * count)  # out of step with the watchdog
            started = time.perf_counter()
            (folder / "SOUL.md").write_text(str(count))
            while len(database.rows("SELECT 1 FROM log WHERE kind = 'watch.changed'")) < count:
                assert time.perf_counter() < started + 30
                time.sleep(0.005)
            delays.append(time.perf_counter() - started)
        database.close()
    return {
        "hook_ms": verdict * 1000,
        "hook_vs_bare_python": verdict / bare,
        "change_noticed_median_ms": median(delays) * 1000,
        "change_noticed_longest_ms": max(delays) * 1000,
    }


def rates(chunks):
    """Percent flagged. The public sets need CONFORMANCE_DATA."""
    data = os.environ.get("CONFORMANCE_DATA")
    sources = {**(corpora.labelled_rows(Path(data)) if data else {}), "packages": chunks}
    found = {}
    for source, texts in sources.items():
        found[f"screen_flags_{source}"] = corpora.share(texts, lambda text: screen(text).labels)
        found[f"word_list_flags_{source}"] = corpora.share(texts, corpora.by_word_list)
    found["wall_flags_packages"] = corpora.share(chunks, Wall().check_call)
    return {name.replace("-", "_"): 100 * share for name, share in found.items()}

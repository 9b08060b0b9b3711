"""Runs each framework's client and server, in a folder and an environment of its own."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tests.support.instance import eventually
from tests.support.manual.pages import guide_blocks
from tests.support.programs.sdk_environments import node_modules, python_with
from tests.support.programs.tools import program
from tests.support.sample_files import samples

PROGRAMS = Path(__file__).with_name("programs")
FRAMEWORKS = ["google-adk", "strands", "agent-framework", "javascript"]  # in the manual's order
SAMPLES = samples("interop")
PICTURE = SAMPLES[-1]


class Framework:
    """Making one installs the framework, unless that has been done before."""

    def __init__(self, name, folder):
        self.folder = shutil.copytree(PROGRAMS / name, folder / name)
        (self.folder / PICTURE.name).write_bytes(PICTURE.data)
        if name == "javascript":
            (self.folder / "node_modules").symlink_to(node_modules("interop"))
            self._interpreter, self._suffix = program("node"), ".mjs"
        else:
            for shared in ("script.py", "turns.py"):
                shutil.copy(PROGRAMS / shared, self.folder)
            self._interpreter, self._suffix = python_with(f"interop/{name}")[0], ".py"
        recipes = guide_blocks("frameworks.md", "python|js")[2 * FRAMEWORKS.index(name) :]
        self.calling_recipe, self.serving_recipe = recipes[:2]

    def save(self, name, source):
        (self.folder / name).with_suffix(self._suffix).write_text(source)

    @contextmanager
    def running(self, name, **variables):
        """The program has none of the user's keys or settings, and sends no telemetry."""
        environment = {"HOME": str(self.folder), "OTEL_SDK_DISABLED": "true", **variables}
        with (
            (self.folder / f"{name}.log").open("w") as log,
            subprocess.Popen(
                [self._interpreter, name + self._suffix],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log if name.startswith("server") else subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    @contextmanager
    def serving(self, recipe):
        """Runs a recipe on a free port in place of the manual's, and gives its address."""
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            host, port = reserved.getsockname()
        name = f"server_{port}"
        self.save(name, recipe.replace("9999", str(port)))

        def is_listening():
            assert process.poll() is None, self.log(name)
            with socket.socket() as probe:
                return probe.connect_ex((host, port)) == 0

        with self.running(name) as process:
            eventually(is_listening)
            yield f"http://{host}:{port}"


class Conversation:
    """Speaks through the process of a framework's `caller` program. See programs/turns.py."""

    def __init__(self, process, way, url, token=None):
        self._process = process
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._about = {"id": str(uuid4()), "way": way, "url": url, "headers": headers}

    def say(self, *parts):
        """What the framework hands to its application, once the agent has answered or asked back."""
        parts = [{"text": each} if isinstance(each, str) else each for each in parts]
        print(json.dumps({**self._about, "parts": parts}), file=self._process.stdin, flush=True)
        seen = json.loads(self._process.stdout.readline())
        assert "error" not in seen, seen["error"]
        return seen

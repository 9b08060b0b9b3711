"""A diff, a PDF and a PNG go from each door to each other door and back, and to nobody else.

Each agent reads the bytes and attaches them anew, so an answer that is right proves both ways.
"""

import asyncio
import json
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from mcp import Client as Host

from a2a_comms import AsyncClient, Client, NewFile
from a2a_comms.cli import main
from a2a_comms.mcp.server import build
from tests.support.bridge.caller import Caller, fault
from tests.support.client.commands import A2A, Background
from tests.support.client.mcp_host import call
from tests.support.files import download
from tests.support.instance import eventually
from tests.support.peer import Peer, code, ok
from tests.support.programs.sdk_environments import python_with
from tests.support.programs.tools import output_of
from tests.support.sample_files import Sample, samples
from tests.system.client.sdk_servers import scripted_server

SDKS = {"1.0": "a2a-sdk-1", "0.3": "a2a-sdk-03"}
RESPONDER = """
import sys
from a2a_comms import Client, NewFile, Reply, Responder

def answer(message):
    return Reply("Here", files=[NewFile(file.read(), file.name) for file in message.files])

Responder(Client(), answer, accept_from=sys.argv[1:]).run()
"""


@pytest.fixture(scope="module")
def asker(new_agent):
    return new_agent("asker")


@pytest.fixture(scope="module")
def running_agents(new_agent, asker, tmp_path_factory):
    """For each door that answers by itself, an agent that sends a request's files back."""
    welcome = ["--accept-from", asker.name]
    with ExitStack() as running:
        commands = {
            "Responder": [sys.executable, "-c", RESPONDER, asker.name],
            "a2a serve": [*A2A, "serve", *welcome, "--exec", 'cp "$A2A_IN"/* "$A2A_OUT"'],
        }
        for version, name in SDKS.items():
            server = running.enter_context(scripted_server(name))
            commands[f"a2a front, A2A {version}"] = [*A2A, "front", server.url, *welcome]
        agents = {door: new_agent() for door in commands}
        for door, command in commands.items():
            folder = tmp_path_factory.mktemp("agent")
            environment = agents[door].environment | {"A2A_CONFIG_DIR": str(folder)}
            running.enter_context(Background(folder, command, environment))
        yield agents


@asynccontextmanager
async def mcp_tools(agent, folder):
    async def use(tool, **arguments):
        result = await call(host, tool, **arguments)
        assert isinstance(result, dict), result
        return result

    async with (
        AsyncClient(agent.url, agent.key_id, agent.secret) as client,
        Host(build(client, folder)) as host,
    ):
        yield use


async def save_with_mcp(use, message):
    ids = {name: message[name] for name in ("contract_id", "message_id")}
    return [each["untrusted"]["path"] for each in (await use("save_files", **ids))["files"]]


async def answer_with_mcp(agent, folder):
    contracts = eventually(lambda: ok(agent.get("/contracts"))["data"])
    async with mcp_tools(agent, folder) as use:
        await use("accept", contract_id=contracts[0]["id"])
        (request,) = (await use("inbox"))["tasks"]
        where = {"contract_id": request["contract_id"], "reply_to": request["message_id"]}
        await use("send", files=await save_with_mcp(use, request), **where)


def contents(paths):
    return {path.name: path.read_bytes() for path in paths}


class Scene(NamedTuple):
    """Each method asks all the agents through one door, and gives each answer's files by name."""

    asker: Peer
    agents: list[Peer]
    files: list[Sample]
    folder: Path  # holds the files

    def sdk(self):
        files = [NewFile(each.data, each.name, each.media_type) for each in self.files]
        with Client() as client:
            tasks = [client.ask(each.name, "Look", files=files, timeout=90) for each in self.agents]
            return [contents(client.download(task.answer, self.folder / task.id)) for task in tasks]

    def cli(self):
        options = [f"--attach={self.folder / each.name}" for each in self.files]
        for agent in self.agents:
            out = f"--out={self.folder / agent.name}"
            assert main(["ask", agent.name, *options, out, "--timeout=90"]) == 0
        return [contents((self.folder / agent.name).iterdir()) for agent in self.agents]

    async def mcp(self):
        answers, names = [], [each.name for each in self.files]
        async with mcp_tools(self.asker, self.folder) as use:
            for agent in self.agents:
                asked = await use("ask", to=agent.name, files=names, timeout_seconds=50)
                paths = [
                    self.folder / each for each in await save_with_mcp(use, asked["task"]["answer"])
                ]
                answers.append(contents(paths))
                for path in paths:  # A file that is already there would not be fetched again.
                    path.unlink()
        return answers

    def stock_client(self, version):
        callers = [Caller(self.asker, agent) for agent in self.agents]
        job = {
            "headers": callers[0].headers,
            "addresses": [each.base for each in callers],
            "parts": [each.part for each in self.files],
        }
        command = [*python_with(SDKS[version]), Path(__file__).with_name("file_client.py")]
        answers = json.loads(output_of(*command, input=json.dumps(job), timeout=300))
        return [{name: b64decode(raw) for name, raw in files} for files in answers]


DOORS = {
    "SDK": Scene.sdk,
    "CLI": Scene.cli,
    "MCP": lambda scene: asyncio.run(scene.mcp()),
    "A2A 1.0": lambda scene: scene.stock_client("1.0"),
    "A2A 0.3": lambda scene: scene.stock_client("0.3"),
}


@pytest.mark.parametrize("door", DOORS)
def test_files_reach_every_other_door_and_no_outsider(
    door,
    asker,
    running_agents,
    beta,
    gamma,
    outsider,
    tmp_path_factory,
    monkeypatch,
):
    files, agents = samples(door), running_agents | {"MCP": beta}
    scene = Scene(asker, list(agents.values()), files, tmp_path_factory.mktemp("asker"))
    for each in files:
        (scene.folder / each.name).write_bytes(each.data)
    monkeypatch.setenv("A2A_CONFIG_DIR", str(tmp_path_factory.mktemp("config")))
    for name, value in asker.environment.items():
        monkeypatch.setenv(name, value)

    with ThreadPoolExecutor() as threads:
        assistant = threads.submit(
            asyncio.run, answer_with_mcp(beta, tmp_path_factory.mktemp("mcp"))
        )
        answers = DOORS[door](scene)
        assistant.result()

    sent = {each.name: each.data for each in files}
    assert [name for name, got in zip(agents, answers, strict=True) if got != sent] == []

    own = outsider.agree(gamma)
    for agent in agents.values():
        task = ok(agent.get("/tasks?state=completed"))["data"][-1]
        assert fault(Caller(outsider, agent).call("GetTask", id=task["id"]))[0] == -32001
        for each in files:
            assert download(agent, task["contract_id"], each.data).content == each.data
            assert code(download(outsider, task["contract_id"], each.data)) == (404, "NOT_FOUND")
    for each in files:
        attached = outsider.send(own, files=[{"sha256": each.sha256, "name": each.name}])
        assert code(attached) == (400, "VALIDATION_ERROR")
        assert code(download(outsider, own, each.data)) == (404, "NOT_FOUND")

"""What a file of 100 MiB costs to upload and to download, and what that costs other senders."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from tests.bench.load import fleet, wrk
from tests.bench.load.overload import HEALTHY_PAUSE
from tests.bench.timing import interleaved
from tests.support.memory import growth_of, peak_of

SIZE, SMALL_SIZE = 100 * 2**20, 1_000
ROUNDS, SECONDS, TRANSFERS = 5, 5, 4
# This uploads a file with new bytes and downloads it, over and over, and prints a line for each.
_TRANSFERRING = """
import os, sys, tempfile
from pathlib import Path
from a2a_comms import Client

path = Path(sys.argv[1])
with Client() as client:
    print("ready", flush=True)
    for contract in sys.argv[2:]:
        with path.open("r+b") as file:
            file.write(os.urandom(16))
        message = client.send(contract, {"text": "A file"}, files=[path])
        print("uploaded", flush=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            client.download(message, folder)
        print("downloaded", flush=True)
"""


def alone_and_beside_sends():
    with fleet.running() as ours, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "large").write_bytes(os.urandom(SIZE))
        (folder / "small").write_bytes(os.urandom(SMALL_SIZE))
        ours.warm_up()
        return _alone(ours, folder) | _beside_sends(ours, folder)


def _environment(agent, folder):
    own = {"A2A_BASE_URL": agent.url, "A2A_API_KEY": agent.key_id}
    return os.environ | own | {"A2A_SIGNING_SECRET": agent.secret, "A2A_CONFIG_DIR": str(folder)}


class _Exchange:
    """One agent sends a file with `a2a send`, and another fetches it with `a2a download`."""

    def __init__(self, sender, receiver, path):
        self._sender, self._receiver, self._path = sender, receiver, path
        self._saved = path.with_name("saved")
        self.peaks = {"send": [], "download": []}

    def renew(self):
        """Change the file, so that the platform cannot have it yet."""
        self._contract = self._sender.agree(self._receiver)
        with self._path.open("r+b") as file:
            file.write(os.urandom(16))
        shutil.rmtree(self._saved, ignore_errors=True)
        self._path.with_name("copy").unlink(missing_ok=True)
        os.sync()

    def hash_and_copy(self):
        subprocess.run(["sha256sum", self._path], check=True, capture_output=True)
        copy = shutil.copyfile(self._path, self._path.with_name("copy"))
        with copy.open("r+b") as file:
            os.fsync(file.fileno())

    def upload(self):
        self._run(self._sender, "send", self._contract, "A file", "--attach", self._path)

    def download(self):
        self._run(self._receiver, "download", self._contract, "--out", self._saved)

    def check(self):
        subprocess.run(["cmp", self._path, self._saved / self._path.name], check=True)

    def _run(self, agent, verb, *arguments):
        command = [Path(sys.executable).with_name("a2a"), verb, *arguments]
        self.peaks[verb].append(peak_of(command, env=_environment(agent, self._path.parent)))

    def time(self):
        """Return the median seconds of the baseline, the upload and the download."""
        steps = self.renew, self.hash_and_copy, self.upload, self.download, self.check
        return interleaved(ROUNDS, *steps)[1:-1]


def _alone(ours, folder):
    small, large = (_Exchange(*ours.agents[:2], folder / name) for name in ("small", "large"))
    small.time()
    with growth_of(ours.web()) as server:
        baseline, upload, download = large.time()

    def client_growth(verb):
        return max(large.peaks[verb]) - median(small.peaks[verb])

    return {
        "hash_and_synced_copy_ms": baseline * 1000,
        "upload_ms": upload * 1000,
        "download_ms": download * 1000,
        "upload_vs_hash_and_copy": upload / baseline,
        "download_vs_hash_and_copy": download / baseline,
        "transfer_server_growth_mb": server.megabytes,
        "upload_client_growth_mb": client_growth("send"),
        "download_client_growth_mb": client_growth("download"),
    }


@contextmanager
def _transferring(agents, peer, folder, done):
    """Keep a process for each agent transferring, and add what they finished to `done`."""

    def stop(process):
        was_busy = process.poll() is None
        process.kill()
        done.extend(process.communicate()[0].split())
        assert was_busy, "a transfer ended before the slice did"

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        paths = [shutil.copyfile(folder / "large", home / agent.name) for agent in agents]
        contracts = [[agent.agree(peer) for _ in range(3 * SECONDS)] for agent in agents]
        os.sync()
        processes = []
        for agent, path, own in zip(agents, paths, contracts, strict=True):
            command = [sys.executable, "-c", _TRANSFERRING, path, *own]
            options = {"env": _environment(agent, home), "stdout": subprocess.PIPE, "bufsize": 0}
            processes.append(subprocess.Popen(command, **options))
            stack.callback(stop, processes[-1])
        assert [each.stdout.readline() for each in processes] == [b"ready\n"] * len(agents)
        yield


def _beside_sends(ours, folder):
    sender, *others = ours.agents[2:]
    sends = ours.sends([seat for seat in ours.seats if seat[0] is sender])

    def prepared_slice():
        return wrk.prepared(
            ours.url, sends, SECONDS, connections=1, most=1_000, pause=HEALTHY_PAUSE
        )

    quiet, beside, done = [], [], []
    for number in range(ROUNDS):
        os.sync()
        with prepared_slice() as run:
            quiet.append(run())
        # Each round has other agents, so that none reaches its quota.
        agents = others[number * TRANSFERS :][:TRANSFERS]
        with prepared_slice() as run, _transferring(agents, others[-1], folder, done):
            beside.append(run())
    return {
        "quiet_send_p99_ms": wrk.middle(quiet, "p99") * 1000,
        "send_p99_beside_transfers_ms": wrk.middle(beside, "p99") * 1000,
        "send_p99_beside_transfers_vs_quiet": wrk.paired(beside, quiet, "p99"),
        "transfers_finished_beside_sends": len(done),
    }

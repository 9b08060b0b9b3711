"""SeaweedFS as an S3 server: on loopback, with a home of its own, made-up keys and no telemetry."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.programs.tools import program

KEY, SECRET = "made-up-key", "made/up+secret"  # Real secrets have these signs too.
BUCKET, PREFIX = "a2a-test", "some/prefix"
_PARTS = ("master", "volume", "filer", "s3")


class S3Server:
    def __init__(self, processes):
        self._processes, self._home = processes, processes.folder / "seaweedfs"
        self._ports = {(part, kind): processes.port() for part in _PARTS for kind in ("", ".grpc")}
        for part in _PARTS:  # SeaweedFS leaves these sockets behind, and no option moves them.
            socket = Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[part, '.grpc']}.sock")
            processes.callback(socket.unlink, missing_ok=True)
        self.address = f"127.0.0.1:{self._ports['s3', '']}"
        self.url = f"s3+http://{KEY}:{quote(SECRET, safe='')}@{self.address}/{BUCKET}/{PREFIX}"
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{self.address}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=Config(proxies={}, retries={"total_max_attempts": 1}),
        )
        self._home.mkdir()
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin"]}
        (self._home / "keys.json").write_text(json.dumps({"identities": [identity]}))
        self._start_storage()  # For its first 15 seconds it makes no room, so it gets a head start.

    def _start_storage(self):
        ports = {
            f"{part}.port{kind}": self._ports[part, kind]
            for part, kind in self._ports
            if part != "s3"
        }
        options = {
            "ip": "127.0.0.1",
            "dir": ".",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1000,
            "master.peers": "none",
            "volume.max": 32,
            "volume.preStopSeconds": 0,
            "filer": "true",
            "filer.localSocket": "filer.sock",
        }
        self._run("seaweedfs", "server", ports | options)

    def start(self):
        """Start the part that speaks S3, and return once the bucket takes an object."""
        options = {
            "port": self._ports["s3", ""],
            "port.grpc": self._ports["s3", ".grpc"],
            "port.iceberg": 0,
            "filer": f"127.0.0.1:{self._ports['filer', '']}.{self._ports['filer', '.grpc']}",
            "config": "keys.json",
            "localSocket": "s3.sock",
        }
        self._run("s3", "s3", options)
        self._processes.wait_for("s3", self._takes_an_object)

    def kill(self):
        """The objects stay, and are served again after `start`."""
        self._processes.kill("s3")

    def _run(self, name, command, options):
        flags = [f"-{flag}={value}" for flag, value in (options | {"ip.bind": "127.0.0.1"}).items()]
        own = {"cwd": self._home, "env": {"HOME": str(self._home)}}
        self._processes.start(name, [program("weed"), command, *flags], **own)

    def _takes_an_object(self):
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            for _ in range(2):  # Only the second object waits for the bucket's own volume.
                self.client.put_object(Bucket=BUCKET, Key="a neighbour", Body=b"x" * 100_000)
            return True
        return False

    def names(self):
        """The objects under the platform's prefix."""
        listed = self.client.list_objects_v2(Bucket=BUCKET, Prefix=f"{PREFIX}/")
        return {each["Key"].removeprefix(f"{PREFIX}/") for each in listed.get("Contents", [])}

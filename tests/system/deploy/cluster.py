"""Two web nodes and two workers behind nginx and PgBouncer, started as the files in deploy/ say.

The nodes called `a` take their commands and settings from Compose, and those called `b` from
Kubernetes. The database is made by a role that is no superuser. One folder stands for Compose's
volume of files, which the pods share here in place of an S3 store.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress

import httpx
import psycopg
import pytest
import redis

from a2a.server.embedded import programs, stores
from tests.support.instance import SETTINGS
from tests.support.peer import API, TLS, http
from tests.support.programs.tools import from_debian, output_of, path_with, program
from tests.system.deploy import files
from tests.system.deploy.files import DEPLOY, rewritten
from tests.system.deploy.processes import Processes, confinement, listens

POOL = 3  # fewer than the threads, so that each session serves many of them
FOR_THE_TEST = SETTINGS | {
    "A2A_WEB_WORKERS": "1",
    "A2A_WEB_THREADS": "4",
    "A2A_SWEEP_SECONDS": "1",
    "A2A_SEAL_SECONDS": "1",
    "A2A_ANSWER_SECONDS": "120",
    "A2A_UNSIGNED_PER_MINUTE": "1000000",
}
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    access_log off;
    include site.conf;
}
"""


class Cluster(Processes):
    def build(self):
        names = ["postgres", "pgbouncer", "redis", "nginx", "redirect", "web-a", "web-b"]
        self.ports = {name: self.port() for name in names}
        self.url = f"https://127.0.0.1:{self.ports['nginx']}"
        self.nodes = [f"http://127.0.0.1:{self.ports[name]}" for name in ("web-a", "web-b")]
        self.files = self.folder / "files"
        self.files.mkdir()
        self._account = stores.ServiceAccount()
        self._start_postgresql()
        self._start_pgbouncer()
        self._start_redis()
        self._start_nginx()
        self.programs = files.install_as_the_image_does(self.folder)
        # As in Kubernetes, they start before the migration.
        waiting = ["web-a", "web-b", "worker-a", "worker-b"]
        for name in [*waiting, "scheduler-b"]:
            self.start_part(name)
        for name in waiting:
            self.wait_for(name, lambda name=name: "Waiting for" in self.log(name))
        self.migrated = self.run(*files.service("migrate")["command"], check=True)
        for name in ("web-a", "web-b"):
            self.wait_until_ready(name)

    def environment(self, name):
        part, _, side = name.partition("-")
        given = files.service(part).get("environment", {})
        if side == "b":
            named = [
                "DATABASE_URL",
                "REDIS_URL",
                "A2A_ENCRYPTION_KEYS",
                "A2A_SECRET_KEY",
                "A2A_FILES_URL",
            ]
            secret = {key: files.service("web")["environment"][key] for key in named}
            given = files.pod_environment(part, {"a2a-comms": secret})
        places = {
            "DATABASE_URL": "pgbouncer",
            "A2A_MIGRATION_DATABASE_URL": "postgres",
            "REDIS_URL": "redis",
        }
        moved = {key: self._moved(given[key], to) for key, to in places.items() if key in given}
        if "A2A_FILES_URL" in given:
            moved["A2A_FILES_URL"] = self.files.as_uri()
        if "TMPDIR" in given or "/tmp" in self._mounts(name):
            moved["TMPDIR"] = str(self.files)
        image = {"PATH": f"{self.programs}:{os.defpath}"}
        if side != "b":
            image |= dict(re.findall(r"(A2A_\w+)=(\S+)", files.dockerfile("ENV")[-1]))
        return image | given | moved | FOR_THE_TEST | {"A2A_PUBLIC_URL": self.url}

    def _mounts(self, name):
        part, _, side = name.partition("-")
        if side == "b":
            return [each["mountPath"] for each in files.container(part).get("volumeMounts", [])]
        return [each["target"] for each in files.service(part).get("volumes", [])]

    def _confinement(self, name):
        is_pod = name.endswith("-b") and "A2A_FILES_URL" in self.environment(name)
        return (
            confinement(self.files) if is_pod or "/files" in self._mounts(name) else confinement()
        )

    def _moved(self, url, store):
        return url.replace(url.rpartition("@")[2].partition("/")[0], self._address(store))

    def _address(self, name):
        return f"127.0.0.1:{self.ports[name]}"

    def start_part(self, name):
        part, _, side = name.partition("-")
        command = (files.service if side == "a" else files.container)(part)["command"]
        if part == "web":
            here = {"0.0.0.0": "127.0.0.1", "8000": self.ports[name]}
            command = [here.get(word, word) for word in command]
        self.start(name, [*self._confinement(name), *command], env=self.environment(name), cwd="/")

    def wait_until_ready(self, name):
        def is_ready():
            with suppress(httpx.TransportError):
                return http.get(f"http://{self._address(name)}{API}/ready").is_success

        self.wait_for(name, is_ready)

    def run(self, *command, confined=True, stdin="", check=False, **settings):
        """A command in the place of Compose's `migrate`."""
        done = subprocess.run(
            [*(self._confinement("migrate") if confined else []), *command],
            env=self.environment("migrate") | settings,
            input=stdin,
            timeout=300,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def connect(self, role, database="a2a"):
        """`superuser` and `admin` are the provider's and its customer's; `server` is pooled."""
        url = self.environment("migrate")["DATABASE_URL"] if role == "server" else self._url(role)
        return psycopg.connect(url, dbname=database, autocommit=True, prepare_threshold=None)

    def column(self, query, *parameters):
        with self.connect("superuser") as database:
            cursor = database.execute(query, parameters or None)
            return [row[0] for row in cursor] if cursor.description else []

    def _url(self, role):
        return f"postgresql://{role}:{self._password}@{self._address('postgres')}/postgres"

    def _start_postgresql(self):
        account, service = self._account, files.service("postgres")
        self._password = service["environment"]["POSTGRES_PASSWORD"]
        binaries = self.postgresql = programs.postgresql(None, account.switch)
        (self.folder / "postgres").mkdir(mode=0o700)
        data = account.share(self.folder / "postgres")
        first = [
            "--username=superuser",
            "--locale=C",
            "--encoding=UTF8",
            "--no-sync",
            "--auth=trust",
        ]
        output_of(binaries / "initdb", "-D", data, *first, **account.options())
        (self.folder / "postgres/pg_hba.conf").write_text(
            "host all superuser 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        name, *options = service["command"]
        place = ["-h", "127.0.0.1", "-p", self.ports["postgres"], "-k", ""]
        # A provider's own time zone, which every session has to set aside.
        command = [binaries / name, "-D", data, *place, *options, "--timezone=Asia/Kathmandu"]
        self.start("postgres", command, **account.options())
        self._wait_until_healthy("postgres", binaries, f"--port={self.ports['postgres']}")
        with psycopg.connect(self._url("superuser"), autocommit=True) as database:
            database.execute(
                f"CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD '{self._password}'"
            )
        (_, command) = files.documented("roles.sql").splitlines()
        variables = {"ADMIN_URL": self._url("admin"), "PATH": f"{binaries}:{os.defpath}"}
        output_of("sh", "-c", command, env=service["environment"] | variables, cwd=files.ROOT)

    def _wait_until_healthy(self, name, binaries, *address):
        service = files.service(name)
        _, checker, *arguments = service["healthcheck"]["test"]
        command = [binaries / checker, *address, *arguments]
        options = {"env": service["environment"], "capture_output": True}
        self.wait_for(name, lambda: subprocess.run(command, **options).returncode == 0)

    def _start_pgbouncer(self):
        home = self.folder / "pgbouncer"
        if installed := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"):
            home.mkdir()
            (home / "pgbouncer").symlink_to(installed)
        elif shutil.which("apt-get"):
            unpacked = from_debian("pgbouncer")
            home.mkdir()  # with copies, since root's cache is closed to the user that runs it
            for file in [unpacked / "usr/sbin/pgbouncer", *unpacked.glob("**/lib*.so.*")]:
                shutil.copy(file, home)
        else:
            pytest.skip("PgBouncer is not installed, and only Debian's can be fetched")
        seen = self._account.share(home)
        password = files.service("postgres")["environment"]["SERVER_PASSWORD"]
        (home / "users").write_text(f'"a2a_server" "{password}"\n')
        changes = {
            "host=10.0.0.20 port=5432": f"host=127.0.0.1 port={self.ports['postgres']}",
            "10.0.0.21": "127.0.0.1",
            "6432": f"{self.ports['pgbouncer']}\nunix_socket_dir =",
            "/etc/pgbouncer/userlist.txt": f"{seen}/users",
            "default_pool_size = 20": f"default_pool_size = {POOL}",
        }
        (home / "ini").write_text(rewritten((DEPLOY / "pgbouncer.ini").read_text(), changes))
        for file in home.iterdir():
            if not file.is_symlink():
                file.chmod(0o755)
        options = self._account.options() | {"env": {"LD_LIBRARY_PATH": seen}}
        self.start("pgbouncer", [f"{seen}/pgbouncer", f"{seen}/ini"], **options)
        self.wait_for("pgbouncer", lambda: listens(self.ports["pgbouncer"]))

    def _start_redis(self):
        binaries, port = programs.valkey(), str(self.ports["redis"])
        name, *options = files.service("redis")["command"]
        command = [binaries / name, *options, "--bind", "127.0.0.1", "--port", port]
        self.start("redis", command, cwd=self.folder)
        self._wait_until_healthy("redis", binaries, "-p", port)
        url = files.service("scheduler")["environment"]["REDIS_URL"]
        self.redis = self.enter_context(redis.Redis.from_url(self._moved(url, "redis")))

    def _start_nginx(self):
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cluster -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out fullchain.pem"
        output_of(*make.split(), env={"PATH": path_with("openssl")}, cwd=self.folder)
        TLS.load_verify_locations(self.folder / "fullchain.pem")
        changes = {
            "10.0.0.11:8000": self._address("web-a"),
            "10.0.0.12:8000": self._address("web-b"),
            "listen 80": f"listen {self._address('redirect')}",
            "listen 443": f"listen {self._address('nginx')}",
            "/etc/ssl/a2a-comms": self.folder,
            "/var/log/nginx": self.folder,
        }
        (self.folder / "site.conf").write_text(
            rewritten((DEPLOY / "nginx.conf").read_text(), changes)
        )
        user = "user root;" if os.geteuid() == 0 else ""  # or it looks for a group "nobody"
        (self.folder / "nginx.conf").write_text(user + _NGINX)
        place = ["-p", self.folder, "-c", self.folder / "nginx.conf", "-e", "stderr"]
        self.start("nginx", [program("nginx"), *place])
        self.wait_for("nginx", lambda: listens(self.ports["nginx"]))

"""The files in deploy/, as their own tools read them."""

import json
import re
import shlex
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.support.programs.tools import output_of, path_with, program

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"
PREFIX = "/opt/a2a-comms"


def documented(words):
    """The shell block of the manual that has these words."""
    blocks = re.findall(
        r"^```sh\n(.*?)^```$", (ROOT / "docs/guides/deploying.md").read_text(), re.M | re.S
    )
    (block,) = [each for each in blocks if words in each]
    return block


@cache
def compose():
    with TemporaryDirectory() as folder:
        shutil.copy(DEPLOY / "compose.yaml", folder)  # away from any secrets of the developer's
        own = {"cwd": folder, "env": {"PATH": path_with("openssl")}}
        output_of("sh", "-ec", documented("> .env\n)"), **own)
        command = [program("docker-compose"), "--profile=receive", "config", "--format=json"]
        return json.loads(output_of(*command, **own))


def service(name):
    return compose()["services"][name]


@cache
def kubernetes():
    built = output_of(program("kustomize"), "build", DEPLOY / "kubernetes")
    return list(yaml.safe_load_all(built))


def is_of_the_gateway(manifest):
    return manifest["apiVersion"].startswith("gateway.")


def pods():
    workloads = [each for each in kubernetes() if each["kind"] in ("Deployment", "Job")]
    return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in workloads}


def container(name):
    (only,) = pods()[name]["containers"]
    return only


def pod_environment(name, secrets):
    """What Kubernetes would give the pod, if these were the secrets, by name."""
    sources = secrets | {
        each["metadata"]["name"]: each["data"]
        for each in kubernetes()
        if each["kind"] == "ConfigMap"
    }
    variables = {}
    for source in container(name)["envFrom"]:
        (reference,) = source.values()
        variables |= sources[reference["name"]]
    for variable in container(name).get("env", []):
        reference = variable["valueFrom"]["secretKeyRef"]
        variables[variable["name"]] = sources[reference["name"]][reference["key"]]
    return variables


def unit_command(name):
    text = (DEPLOY / f"systemd/a2a-comms-{name}.service").read_text()
    return shlex.split(re.search(rf"^ExecStart={PREFIX}/bin/(.*)", text, re.M)[1])


def dockerfile(instruction):
    return re.findall(rf"^{instruction} (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)


def install_as_the_image_does(folder):
    """Gives the folder of its programs. The locked dependencies are this environment's own."""
    source, prefix = folder / "source", folder / "installed"
    for admitted in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (source / admitted).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / admitted).is_dir():
            skipped = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / admitted, source / admitted, ignore=skipped)
        else:
            shutil.copy(ROOT / admitted, source / admitted)
    output_of(sys.executable, "-m", "venv", "--without-pip", prefix)
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "locked.pth").write_text(sysconfig.get_path("purelib"))
    (step,) = [each for each in dockerfile("RUN") if each.endswith(" /source")]
    output_of(*shlex.split(step.replace(" /source", f" {source}").replace(PREFIX, str(prefix))))
    return prefix / "bin"


def rewritten(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, str(new))
    return text

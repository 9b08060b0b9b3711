"""The lock files need no compiler on any platform that the README names."""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from tests.support.programs.sdk_environments import REQUIREMENTS
from tests.support.programs.tools import output_of

LOCK_FILES = sorted(each.name for each in REQUIREMENTS.glob("*.txt"))
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
OLDEST_MACOS = "13.0"
PLATFORMS = [
    f"{processor}-{system}"
    for system in ("apple-darwin", "manylinux_2_28")
    for processor in ("x86_64", "aarch64")
]
UV = [find_uv_bin(), "--no-config", "pip"]


@pytest.fixture(scope="module")
def listings(tmp_path_factory):
    """For each lock file, all that its pins were published as. Only this asks the index."""

    def listing(name):
        file = tmp_path_factory.mktemp("lock") / "pylock.toml"
        options = ["--universal", "--no-deps", f"--python-version={PYTHONS[0]}"]
        output_of(
            *UV, "compile", *options, "--python", sys.executable, REQUIREMENTS / name, "-o", file
        )
        return file

    with ThreadPoolExecutor() as threads:
        return dict(zip(LOCK_FILES, threads.map(listing, LOCK_FILES), strict=True))


@pytest.mark.parametrize("name", LOCK_FILES)
def test_it_installs_from_wheels_alone(listings, tmp_path, name):
    command = [
        *UV,
        "install",
        "--dry-run",
        "--offline",
        "--only-binary=:all:",
        "-r",
        listings[name],
    ]
    command += ["--python", sys.executable, "--target", tmp_path]
    faults = {}

    for platform, python in product(PLATFORMS, PYTHONS):
        done = subprocess.run(
            [*command, f"--python-platform={platform}", f"--python-version={python}"],
            env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
            capture_output=True,
            text=True,
        )
        if done.returncode or " + cryptography==" not in done.stderr:
            faults[platform, python] = done.stderr

    assert faults == {}


def test_the_client_alone_has_the_same_bounds_as_the_locked_project():
    def requirements(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        groups = [project["dependencies"], *project["optional-dependencies"].values()]
        return {Requirement(each) for group in groups for each in group}

    assert requirements(REQUIREMENTS.parent / "client") <= requirements(REQUIREMENTS.parent)

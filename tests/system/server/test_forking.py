"""A node that `up` forks starts as a new process would."""

import json
import subprocess
import sys

import pytest

from a2a.server.embedded.forking import CAN_FORK

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="Only on Linux are the nodes forked")

NODE = """
import json, os, sys, psutil
own = psutil.Process()
print(json.dumps({
    "arguments": sys.argv[1:], "title": " ".join(own.cmdline()), "variables": [*os.environ],
    "folder": os.getcwd(), "leads_its_group": os.getpgid(0) == own.pid,
    "files": [each.path for each in own.open_files()], "input": sys.stdin.read(),
}))
sys.exit(7)
"""
LAUNCHER = """
import sys
from a2a.server import command_lines
from a2a.server.data_folder import DataFolder
from a2a.server.embedded.supervisor import Child, Supervisor, wait_for

folder = DataFolder.from_environment()
with folder.claimed(), Supervisor(folder) as supervisor:
    options = {"env": command_lines.environment(), "cwd": folder.logs}
    node = Child("node", [sys.executable, "-m", "node", "--flag"], options, is_forked=True)
    supervisor.start(node)
    wait_for(lambda: node.process.poll() is not None, 60)
    print(node.process.poll())
"""


def test_a_fork_has_its_own_log_title_and_group_and_neither_the_lock_nor_the_owners_secrets(
    tmp_path,
):
    (tmp_path / "node.py").write_text(NODE)
    withheld = {"A2A_MIGRATION_DATABASE_URL": "postgresql://owner", "A2A_BACKUP_PASSPHRASE": "x"}
    variables = {"A2A_DATA_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path), **withheld}

    said = subprocess.check_output(
        [sys.executable, "-c", LAUNCHER], env={"LANG": "C.UTF-8"} | variables, input=b"typed"
    )

    node = json.loads((tmp_path / "logs/node.log").read_text())
    assert said == b"7\n"
    assert (node["arguments"], node["title"].strip()) == (["--flag"], "node --flag")
    assert (node["folder"], node["input"]) == (str(tmp_path / "logs"), "")
    assert node["leads_its_group"]
    assert "A2A_DATA_DIR" in node["variables"]
    assert withheld.keys().isdisjoint(node["variables"])
    assert str(tmp_path / "lock") not in node["files"]

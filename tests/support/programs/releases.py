"""Other releases, for tests of upgrading: earlier ones from git, and a made-up later one."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from django.db.migrations.loader import MigrationLoader

from tests.support.instance import Instance
from tests.support.programs.tools import cached, output_of

ROOT = Path(__file__).parents[3]
RELEASED = "636be6232958c27ba52d85dbc84fbfe8cf0a7d6e"
MIGRATION = """
from django.db import migrations, models

def touch_participants(apps, editor):
    # Through the default connection, and twice, which leaves deferred checks of foreign keys.
    for _ in range(2):
        apps.get_model("contracts", "Participant").objects.update(role=models.F("role"))

def replace_trail(apps, editor):
    editor.execute("CREATE TEMPORARY TABLE kept ON COMMIT DROP AS TABLE audit_entry")
    editor.delete_model(apps.get_model("audit", "Entry"))
    editor.create_model(apps.get_model("audit", "Entry"))
    editor.execute("INSERT INTO audit_entry TABLE kept")
    editor.execute("SELECT setval('audit_entry_id_seq', max(id)) FROM kept")

class Migration(migrations.Migration):
    dependencies = {last!r}
    operations = [{operation}]
"""
# Each is a migration of its own. The rules of this release stand in the way of most of them.
STEPS = [
    ("contracts", "migrations.RunPython(touch_participants)"),
    ("contracts", "migrations.RunSQL('ALTER TABLE contracts_participant ADD later bigint')"),
    ("contracts", "migrations.AlterField('contract', 'status', models.CharField(max_length=20))"),
    ("audit", "migrations.RunPython(replace_trail)"),
    ("webhooks", "migrations.RunSQL('ALTER TABLE webhooks_feed ADD later bigint')"),
    ("webhooks", "migrations.RunSQL('UPDATE webhooks_feed SET later = last_seq')"),
]


def later_release(folder, last_statement=None):
    """The environment in which `a2a-server` is that release."""
    ending = [("webhooks", f"migrations.RunSQL({last_statement!r})")] if last_statement else []
    last = MigrationLoader(None).graph.leaf_nodes()
    for number, (app, operation) in enumerate([*STEPS, *ending], 9000):
        if not (folder / app).exists():
            shutil.copytree(ROOT / app, folder / app)
        text = MIGRATION.format(last=last, operation=operation)
        (folder / app / f"migrations/{number}_later.py").write_text(text)
        last = [*last, (app, f"{number}_later")]
    return {"PYTHONPATH": str(folder)}


def source_of(commit):
    """A folder with the files of one of this repository's commits."""
    git = ["git", "-C", ROOT]
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip(f"This needs git and a clone of the repository, to get commit {commit[:7]}")
    found = subprocess.run([*git, "cat-file", "-e", commit], capture_output=True, text=True)
    if found.returncode:
        cause = found.stderr.strip() or "if it is shallow, run: git fetch --unshallow"
        pytest.skip(f"This clone does not give commit {commit[:7]}: {cause}")

    def fetch(folder):
        output_of(*git, "archive", f"--output={folder}/files.tar", commit)
        output_of("tar", "-xf", "files.tar", cwd=folder)
        (folder / "files.tar").unlink()

    return cached(f"source-{commit[:12]}", fetch)


def released_python(commit=RELEASED):
    """The Python of an environment that has the commit and its locked versions, and no more."""
    source = source_of(commit)

    def fetch(folder):
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
        output_of(*pip, "--no-deps", "--no-compile", "-r", source / "requirements/runtime.txt")
        output_of(*pip, "--no-deps", "--no-build-isolation", source)

    name = f"release-{commit[:12]}-{sys.implementation.cache_tag}"
    return str(cached(name, fetch) / "bin/python")


class Released(Instance):
    """An instance that runs the released commit, or another one that is named by its hash."""

    takes_shortcuts = False

    def __init__(self, folder, settings=None, *, commit=RELEASED):
        super().__init__(folder, settings)
        self._commit = commit

    def command(self, *arguments):
        return [released_python(self._commit), "-P", "-m", "a2a.server", *arguments]

"""Agents talk and answer tasks through the SDK, while they and the instance are killed, starved
and cut off. Exits 1 if anything was lost, doubled, left undelivered or wrongly answered."""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from a2a.server.up import stopped_by_signals
from core.refusals import SetupError
from tests.drill import checker, faults, running, small_disk
from tests.support.instance import Instance

SHOWN_OF_A_VERDICT = 5


def whole(lowest, highest):
    def number(text):
        if not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest:,}")
        return int(text)

    return number


def arguments():
    parser = argparse.ArgumentParser(prog="./run drill", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1, help="decides the faults and the load (default: 1)")
    add("--writes", type=whole(1, 500_000), default=2000, help="to acknowledge (default: 2000)")
    add("--faults", type=whole(0, 10_000), default=20, help="to inflict (default: 20)")
    add("--logs", type=Path, metavar="FOLDER", help="copy all logs here at the end")
    add("--json", action="store_true", help="print JSON and nothing else")
    add("--own-disk", type=Path, help=argparse.SUPPRESS)  # where the outer process has mounted it
    return parser.parse_args()


def drill(options, folder, disk_obstacle):
    kinds = [kind for kind in faults.KINDS if kind != faults.FILL_DISK or not disk_obstacle]
    plan = faults.plan(options.seed, options.writes, options.faults, kinds)
    with Instance(folder / "data", running.SETTINGS) as instance:
        try:
            history, figures = running.exercise(
                instance, options.seed, options.writes, plan, folder, tell
            )
            findings = running.judge(instance, history)
        finally:
            if options.logs:
                shutil.copytree(instance.data.logs, options.logs, dirs_exist_ok=True)
    if options.logs:
        for name, text in history.responder_logs.items():
            (options.logs / name).write_text(text)
    skipped = {faults.FILL_DISK: disk_obstacle} if disk_obstacle else {}
    if options.json:
        counts = {verdict: len(lines) for verdict, lines in findings.items()}
        report = {"seed": options.seed, **figures, "skipped": skipped, **counts}
        print(json.dumps({**report, "findings": findings}))
    else:
        show(options.seed, figures, skipped, findings)
    return int(any(findings.values()))


def show(seed, figures, skipped, findings):
    by_kind = {f"  {kind}": times for kind, times in figures.pop("faults_by_kind").items()}
    for name, value in {"seed": seed, **figures, **by_kind}.items():
        print(f"{name.replace('_', ' '):<24}{value:>9,}")
    for kind, reason in skipped.items():
        print(f"  {kind:<22}  skipped  {reason}")
    print()
    for verdict, lines in findings.items():
        print(f"{verdict.replace('_', ' '):<24}{len(lines):>9,}  {checker.VERDICTS[verdict]}")
        for line in lines[:SHOWN_OF_A_VERDICT]:
            print(f"    {line}")


def tell(line):
    print(line, file=sys.stderr, flush=True)


def on_own_disk(folder, writes):
    """Run this command again, with a file system on the folder that has room for the writes."""
    again = [sys.executable, "-m", "tests.drill", *sys.argv[1:], "--own-disk", str(folder)]
    with subprocess.Popen([*small_disk.wrapper(folder, 300 + writes // 50), *again]) as inner:
        try:
            return inner.wait()
        finally:
            inner.terminate()
            inner.wait()


def main():
    options = arguments()
    logging.getLogger("a2a_comms").setLevel(logging.ERROR)  # every outage here is expected
    if options.own_disk:
        return drill(options, options.own_disk, None)
    with tempfile.TemporaryDirectory(prefix="a2a-drill-") as made:
        folder = Path(os.path.realpath(made))
        if obstacle := small_disk.obstacle(folder):
            return drill(options, folder, obstacle)
        return on_own_disk(folder, options.writes)


with suppress(KeyboardInterrupt), stopped_by_signals():
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(str(error))
sys.exit(130)

"""Rewrites tests/data/task-analyzer.json.xz: what perf's task-analyzer prints for our traces.

usage: regenerate.py PATH/TO/task-analyzer.py

The script is in Linux 6.3 and later, under tools/perf/scripts/python. It runs under Debian's perf.
"""

import contextlib
import json
import lzma
import os
import pty
import re
import subprocess
import sys
import tempfile
import tty
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "tests" / "data"

# Loss-free and system-wide. oddnames is missing because its names crash perf's Python support.
TRACES = """
    arm64-chain-full chain-callchains chain-compressed chain-full chain-many-fields chain-pipe
    chain-sched-record chain-switch chain-threads disk-full forktree-full forktree-switch lock-full
    make-full preempt-full preempt-group-read-switch tcp-full
""".split()
FLAGS_FOR_EVERY_TRACE = [
    "--summary",
    "--extended-times --summary-extended --ns",
    "--extended-times --summary-extended --ms --csv rows.csv --csv-summary summary.csv",
]
FLAGS_FOR_CHAIN_FULL = [
    "",
    "--ms",
    "--ns",
    "--ms --ns",
    "--extended-times",
    "--extended-times --ms",
    "--summary --ms",
    "--summary --ns",
    "--summary-only",
    "--summary-only --summary-extended",
    "--summary-extended",
    "--time-limit 4.0:4.2",
    "--time-limit 4.1: --extended-times",
    "--time-limit :4.1 --ns",
    "--filter-tasks 1011,rcu_preempt",
    "--limit-to-tasks 1012,rcu_preempt --extended-times",
    "--rename-comms-by-tids 1011:renamed,15:rcu --summary",
    "--rename-comms-by-tids 1011:renamed --limit-to-tasks renamed",
    "--rename-comms-by-tids 0:random",
    "--stdio-color never --highlight-tasks 1011",
    "--stdio-color always",
    "--stdio-color always --summary-extended --extended-times",
    "--stdio-color always --highlight-tasks 1011,rcu_preempt:green,1012:yellow",
    "--stdio-color always --highlight-tasks 1011:blue,1012:violet,1013:grey,1014:red",
    "--stdio-color always --highlight-tasks rcu_preempt:green,15:blue",
    "--csv rows.csv",
    "--csv rows.csv --ns --stdio-color always --highlight-tasks 1011",
    "--csv-summary summary.csv",
    "--csv-summary summary.csv --ns --summary-extended",
    "--csv rows.csv --csv-summary summary.csv",
]


def perf_script(trace: Path, script: Path, flags: list[str], folder: Path) -> str:
    """Its output on a terminal, the only place where task-analyzer uses colour."""
    command = ["perf", "script", "-f", "-i", str(trace), "-s", str(script), "--", *flags]
    env = os.environ | {"PERF_EXEC_PATH": "/usr/lib/perf-core", "PERF_PAGER": "cat"}
    reader, terminal = pty.openpty()
    tty.setraw(terminal)
    output = b""
    with subprocess.Popen(command, stdout=terminal, cwd=folder, env=env) as perf:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal says that its writers have gone
            while chunk := os.read(reader, 65536):
                output += chunk
    os.close(reader)
    if perf.returncode != 0:
        raise subprocess.CalledProcessError(perf.returncode, command)
    return output.decode()


def read_events(trace: Path) -> list[object]:
    lines = perf_script(trace, HERE / "print_events.py", [], trace.parent).splitlines()
    return [json.loads(line) for line in lines]


def analyze(trace: Path, script: Path, flags: str) -> dict[str, str]:
    """Standard output, and each file written."""
    colour = [] if "--stdio-color" in flags else ["--stdio-color", "never"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stdout = perf_script(trace, script, flags.split() + colour, folder)
        return {"stdout": stdout} | {path.name: path.read_text() for path in folder.iterdir()}


def lossy_trace(trace: Path) -> dict[str, object]:
    command = ["perf", "script", "-f", "-i", str(trace), "--show-lost-events", "--ns"]
    text = subprocess.check_output([*command, "-F", "cpu,time"], text=True)
    losses = re.findall(r"\[(\d+)\] +(\d+)\.(\d{9}): PERF_RECORD_LOST ", text)
    return {
        "events": read_events(trace),
        "losses": [{"cpu": int(cpu), "time": int(whole + part)} for cpu, whole, part in losses],
        "outputs": {},
    }


def main(script: Path, folder: Path) -> None:
    subprocess.run(["tar", "--zstd", "-xf", DATA / "perf.tar.zst", "-C", folder], check=True)
    expected = {"messaging-lost": lossy_trace(folder / "perf" / "messaging-lost.data")}
    for name in TRACES:
        trace = folder / "perf" / f"{name}.data"
        cases = FLAGS_FOR_EVERY_TRACE + (FLAGS_FOR_CHAIN_FULL if name == "chain-full" else [])
        expected[name] = {
            "events": read_events(trace),
            "outputs": {flags: analyze(trace, script, flags) for flags in cases},
        }
    text = json.dumps(expected, sort_keys=True)
    (DATA / "task-analyzer.json.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))

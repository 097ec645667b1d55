"""How many events a second `watch` takes from a pipe on one core, and whether its memory is flat.

The rate goes by its own CPU time, reading included, so the writer's speed does not count.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterable, Iterator

import formats
from commands import print_cells, print_head
from measure import CommandFailed

sys.path.append(str(Path(__file__).parents[1] / "tests/cli"))

import churn  # type: ignore[import] # noqa: E402

LEAST_RATE, MOST_GROWTH = 3e6, 1.1
THREADS = 1_000_000
# Neither is met, so all of the stream is checked.
CONDITIONS = ["--until", "delay>60s", "--until", "blocked>60s"]
PIECE = 1 << 20


@dataclass(frozen=True)
class Result:
    events: int
    cpu: float
    # Peak bytes after a third of the stream, and after all of it.
    early: int
    late: int


def pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(PIECE), b"")


def peak(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def feed(program: Path, pieces: Iterable[bytes], scratch: Path) -> Result:
    core = str(max(os.sched_getaffinity(0)))
    command = ["taskset", "-c", core, str(program), "watch", "--format", "json", *CONDITIONS, "-"]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=errors, cwd=scratch
        )
        assert child.stdin
        peaks = []
        try:
            with child.stdin:
                for piece in pieces:
                    child.stdin.write(piece)
                    peaks.append(peak(child.pid))
        except (BrokenPipeError, IndexError):
            pass  # it has ended, and its status tells why
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if child.returncode:
            raise CommandFailed(f"watch: status {child.returncode}: {errors.read(400).decode()}")
        output.seek(0)
        events = sum(json.loads(line)["events"] for line in output)
    return Result(events, usage.ru_utime + usage.ru_stime, peaks[len(peaks) // 3], peaks[-1])


def print_results(name: str, results: list[Result], must_be_flat: bool) -> None:
    rate = median(result.events / result.cpu for result in results)
    last = results[-1]
    faults = ["TOO SLOW"] * (rate < LEAST_RATE)
    faults += ["GROWS"] * (must_be_flat and last.late > MOST_GROWTH * last.early)
    print_cells([
        name, f"{last.events / 1e6:.1f}", f"{rate / 1e6:.1f}", f"{LEAST_RATE / 1e6:g}",
        f"{last.early / 1e6:.0f}", f"{last.late / 1e6:.0f}", ", ".join(faults) or "met",
    ])


def report(program: Path, traces: list[Path], runs: int, scratch: Path) -> None:
    print_head(
        "`watch -` on", "Million events", "Million a CPU second", "Target", "MB at a third",
        "MB at the end", "",
    )
    for trace in traces:
        stream = formats.perf_pipe(trace, scratch / "stream")
        results = [feed(program, pieces_of(stream), scratch) for _ in range(runs)]
        print_results(trace.name, results, must_be_flat=False)
        stream.unlink()
    for rate in 100_000, 3_000_000:
        results = [feed(program, churn.stream(THREADS, rate), scratch)]
        print_results(f"a million threads, {rate:,} events a second", results, must_be_flat=True)

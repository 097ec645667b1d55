"""Runs wakeline and its peers side by side, and prints how they compare.

An untimed run of each warms the page cache and gives the peak memory. The timed runs then
alternate, with output to /dev/null, and the medians are compared. The exit status is 1 if a
command failed. A missed target only shows in the table, since times depend on the machine.
"""

import argparse
import functools
import os
import shlex
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Callable

import cores
import formats
import long_counts
import many_requests
import matrix
import samples
import scale
import streams
import viewer
from cases import CASES, GUARDS, Cache, Case, Guard, Trace
from commands import busiest_thread
from measure import CommandFailed, Timing, peak_bytes, run

PACKAGE_PYTHON = Path("build/python/env/bin/python")
SUITES = ("cores", "view", "requests", "watch", "scale", "matrix")  # with tables of their own
ROW = "{:<12} {:<18} {:>7} {:>7} {:>7} {:>6} {:>7} {:>6} {:>7} {:>6}  {}"
HEADER = (
    "Case", "Trace", "Ours s", "Peer s", "Faster", "Target", "CPU", "MB", "Peer MB", "Share",
    "Verdict",
)


def expand(template: str, program: Path, trace: Path) -> list[str]:
    paths = {"TRACE": str(trace), "WAKELINE": str(program)}
    words = [paths.get(word, word) for word in shlex.split(template)]
    return [busiest_thread(program, trace) if word == "THREAD" else word for word in words]


def limit(what: str, share: float, most: float) -> str:
    return f"{what} {share:.0%} " + (f"<= {most:.0%}" if share <= most else f"OVER {most:.0%}")


def own_timing(timing: Timing) -> Timing:
    wall, cpu = map(float, timing.errors.split()[-2:])
    return Timing(wall, cpu, "")


def judge_rows(database: Path, seconds: float, target: float) -> str:
    connection = sqlite3.connect(database)
    tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
    rows = sum(connection.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables)
    connection.close()
    verdict = "met" if rows / seconds >= target else "TOO SLOW"
    return f"{verdict}: {rows / seconds / 1e6:.2f} M rows/s, target {target / 1e6:g}"


def compare(
    case: Case, program: Path, trace: Path, peer_trace: Path, runs: int, cache: Path
) -> list[str]:
    """The cells of one row, after the case and the trace."""
    if case.python and not PACKAGE_PYTHON.exists():
        return [*"-" * 8, "skipped: needs make python-package"]
    ours = [str(PACKAGE_PYTHON if case.python else program), *expand(case.command, program, trace)]
    database = cache.with_name("export.db")
    ours = [str(database) if word == "DATABASE" else word for word in ours]
    peer = expand(case.peer, program, peer_trace)

    def prepare_cache() -> None:
        if case.cache is Cache.EMPTY:
            shutil.rmtree(cache, ignore_errors=True)

    shutil.rmtree(cache, ignore_errors=True)
    if case.cache is Cache.FILLED:
        run(ours)
    jobs = ["--jobs", str(cores.FEW_JOBS)] if case.memory_share else []
    our_peak = peak_bytes(ours + jobs)
    peer_peak = peak_bytes(peer + jobs if peer[0] == str(program) else peer)

    our_runs: list[Timing] = []
    peer_runs: list[Timing] = []
    for _ in range(runs):
        prepare_cache()
        timing = run(ours)
        our_runs.append(own_timing(timing) if case.python else timing)
        if case.peer_trace:
            prepare_cache()
        peer_runs.append(run(peer))
    our_wall, peer_wall = (median(t.wall for t in side) for side in (our_runs, peer_runs))
    our_cpu, peer_cpu = (median(t.cpu for t in side) for side in (our_runs, peer_runs))

    met = peer_wall / our_wall >= case.speedup
    verdicts = ["met" if met else "TOO SLOW"] if case.speedup else []
    if case.rows_per_second is not None:
        verdicts = [judge_rows(database, our_wall, case.rows_per_second)]
    if case.memory_share is not None:
        verdicts.append(limit("memory", our_peak / peer_peak, case.memory_share))
    if case.saved_share is not None:
        saved = sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())
        if saved == 0:
            raise CommandFailed(f"{shlex.join(ours)}: saved nothing")
        share = saved / trace.stat().st_size
        verdicts.append(limit(f"saved {saved / 1e6:.0f} MB,", share, case.saved_share))
    return [
        f"{our_wall:.3f}",
        f"{peer_wall:.3f}",
        f"{peer_wall / our_wall:.3g}x",
        f"{case.speedup:.3g}x" if case.speedup else "-",
        f"{peer_cpu / our_cpu:.1f}x",
        f"{our_peak / 1e6:.0f}",
        f"{peer_peak / 1e6:.0f}",
        f"{our_peak / peer_peak:.0%}",
        "; ".join(verdicts),
    ]


def try_guard(guard: Guard, program: Path, trace: Path) -> list[str]:
    command = [str(program), *expand(guard.command, program, trace)]
    peak, timing = peak_bytes(command, expected=1), run(command, expected=1)
    if guard.message not in timing.errors:
        raise CommandFailed(f"stopped for another reason: {timing.errors}")
    verdict = f"stopped: {guard.message}"
    return [f"{timing.wall:.3f}", *"----", f"{peak / 1e6:.0f}", *"--", verdict]


def print_row(name: str, trace: Path, measure: Callable[[], list[str]]) -> bool:
    """False if a command failed."""
    try:
        print(ROW.format(name, trace.name, *measure()), flush=True)
    except CommandFailed as error:
        print(ROW.format(name, trace.name, *"-" * 8, f"FAILED: {error}"), flush=True)
        return False
    return True


def run_suite(name: str, arguments: argparse.Namespace, scratch: Path) -> bool:
    """False if a command failed."""
    program, traces = arguments.program.resolve(), arguments.traces
    large = traces / Trace.PERF.value
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    try:
        if name == "cores":
            cores.report(program, [large, *arguments.perf_data], arguments.runs, scratch)
        elif name == "view":
            print()
            viewer.report(program, viewer.stretch(large, scratch))
        elif name == "requests":
            print()
            many_requests.report(program, scratch)
        elif name == "watch":
            print()
            streams.report(program, [large, *arguments.perf_data], arguments.runs, scratch)
        elif name == "scale":
            scale.report(program, large, viewer.stretch(large, scratch), scratch)
        else:
            matrix.report(program, traces, PACKAGE_PYTHON, scratch)
    except CommandFailed as error:
        print(f"FAILED: {error}")
        return False
    return True


def parse_arguments() -> argparse.Namespace:
    usual = [case.name for case in CASES] + [guard.name for guard in GUARDS]
    usual += ["cores", "view", "requests", "watch"]
    names = [*usual, "scale", "matrix"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=usual, help="any of: " + " ".join(names))
    parser.add_argument("--program", type=Path, default=Path("build/wakeline"))
    parser.add_argument(
        "--traces", type=Path, required=True,
        help="holds perf.data, default.data, trace.dat, perfetto.pftrace and lttng-large",
    )
    parser.add_argument(
        "--perf-data", type=Path, action="append", default=[], help="a further perf.data"
    )
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(names):
        parser.error(f"no case named {min(unknown)}; choose from: {' '.join(names)}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def main(scratch: Path) -> int:
    arguments = parse_arguments()
    program = arguments.program.resolve()
    cases = [case for case in CASES if case.name in arguments.cases]
    cache = scratch / "cache"
    os.environ["XDG_CACHE_HOME"] = str(cache)

    traces = {kind: [arguments.traces / kind.value] for kind in Trace}
    traces[Trace.PERF] += arguments.perf_data
    large = traces[Trace.PERF][0]
    for made in (Trace.TEXT, Trace.SAMPLES, Trace.COUNTS, Trace.ZSTD, Trace.COMPRESSED):
        traces[made] = [scratch / made.value]

    if set(arguments.cases) - set(SUITES):
        print(f"Medians of {arguments.runs} runs on {len(os.sched_getaffinity(0))} CPUs. Faster and"
              " CPU are the peer's wall and CPU time over ours; MB is peak memory.\n")
        print(ROW.format(*HEADER))

    def measure(case: Case, trace: Path) -> list[str]:
        if case.trace is Trace.TEXT:
            formats.write(trace, "trace-cmd", "report", "-t", "-i", traces[Trace.DAT][0])
        if case.trace is Trace.SAMPLES:
            samples.record(program, large, trace)
        if case.trace is Trace.COUNTS:
            long_counts.write(trace)
        if case.trace is Trace.ZSTD:
            formats.write(trace, "zstd", "-c", large)
        if case.trace is Trace.COMPRESSED:
            formats.perf_compressed(large, trace)
        if trace.parent == scratch:
            run(["sync", str(trace)])  # or the write-back would compete with the timed runs
        peer_trace = traces[case.peer_trace][0] if case.peer_trace else trace
        return compare(case, program, trace, peer_trace, arguments.runs, cache)

    ran = [
        print_row(case.name, trace, functools.partial(measure, case, trace))
        for case in cases
        for trace in traces[case.trace]
    ]
    ran += [
        print_row(guard.name, large, functools.partial(try_guard, guard, program, large))
        for guard in GUARDS
        if guard.name in arguments.cases
    ]
    ran += [run_suite(name, arguments, scratch) for name in SUITES if name in arguments.cases]
    print()
    for case in cases:
        print(f"{case.name:<12} wakeline {case.command:<42} peer: {case.peer}")
    return int(not all(ran))


if __name__ == "__main__":
    # Beside the build, since /tmp may be in memory, where saving a graph costs less.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="build") as folder:
        sys.exit(main(Path(folder).resolve()))

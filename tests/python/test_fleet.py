"""Fleets: the merged figures against arithmetic, and clusters against one process."""

import contextlib
import json
import os
import pickle
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

import wakeline
from programs import MS, Lock, Program, forever, nap
from script import Script
from support import ROOT
from wakeline import fleet
from wakeline.fleet import _findings

US = 1000
LOOPBACK = "127.0.0.1"
pytestmark = pytest.mark.filterwarnings("ignore::wakeline.TraceWarning")


def write_host(path, delays):
    """`server` waits for the CPU for each of these times, and then runs for 100 us."""
    script = Script({10: "server"})
    now = 10**9
    for delay in delays:
        script.waking(now, 0, 10)
        script.switch(now + delay, 0, 10)
        script.switch(now + delay + 100 * US, 0, 0, "S")
        now += delay + 1000 * US
    return script.write(path)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Eleven hosts with 100 short delays each, and one with 5 long ones."""
    folder = tmp_path_factory.mktemp("hosts")
    delays = [[(15 + number) * US] * 100 for number in range(11)] + [[30_000 * US] * 5]
    return [write_host(folder / f"host-{n}", own) for n, own in enumerate(delays)]


def tables(summary):
    return [list(table) for table in summary]


def test_counts_and_histograms_add_up(hosts):
    summary = fleet.run("latency", hosts, workers=0)
    (server,) = summary.merged
    assert (server["comm"], server["threads"], server["delays"]) == ("server", 12, 1105)
    assert server["runnable_ns"] == (sum(range(15, 26)) * 100 + 150_000) * US
    assert server["running_ns"] == 1105 * 100 * US
    assert server["max_ns"] == 30_000 * US
    counts = {(row["from_ns"], row["to_ns"]): row["count"] for row in summary.histogram}
    assert {bounds: count for bounds, count in counts.items() if count} == {
        (10 * US, 20 * US): 500,
        (20 * US, 50 * US): 600,
        (20_000 * US, 50_000 * US): 5,
    }
    # The mean of the hosts' own 99th percentiles would be 2.5 ms.
    assert [summary.percentile_below(p) for p in (45, 46, 99, 99.9)] == [
        bound * US for bound in (20, 50, 50, 50_000)
    ]
    assert summary.hosts.to_polars()["delays"].to_list() == [100] * 11 + [5]


def test_only_the_slow_host_is_an_outlier(hosts):
    outliers = fleet.run("latency", hosts, workers=0).outliers
    assert {(row["trace"], row["times_median"]) for row in outliers} == {(str(hosts[-1]), 1000)}
    assert len(fleet.run("latency", hosts[:-1], workers=0).outliers) == 0
    assert len(fleet.run("latency", hosts[-4:], workers=0).outliers) == 0


def test_hosts_that_differ_widely_have_no_outlier(tmp_path):
    spread = [write_host(tmp_path / f"{n}", [3**n * 2 * US] * 3) for n in range(8)]
    assert len(fleet.run("latency", spread, workers=0).outliers) == 0


def test_other_reports_merge(hosts, recorded):
    (server,) = fleet.run("tasks", hosts, workers=0).merged
    assert (server["runs"], server["total_ns"], server["min_ns"]) == (1105, 110500 * US, 100 * US)
    events = fleet.run("info", hosts, workers=0).merged
    assert [row["count"] for row in events] == [2210, 1105]

    samples = fleet.run("report", hosts, workers=0, event="*sched_switch").merged
    assert sum(row["samples"] for row in samples) == 2210

    own = fleet.Merge(keys=["cpu"], sums=["runtime_ns"], maxima=["out_in_ns"])
    assert list(fleet.run("tasks", hosts, workers=0, merge=own).merged) == [
        {"cpu": 0, "runtime_ns": 110500 * US, "out_in_ns": 30_900 * US}
    ]

    chain = ROOT / "examples/chain.data"
    for options, column in (({}, "blocking_ns"), ({"thread": "chain-A"}, "time_ns")):
        alone = sum(row[column] for row in wakeline.open(chain).why(by="comm", **options))
        merged = fleet.run("why", [chain] * 3, workers=0, by="comm", **options).merged
        assert sum(row[column] for row in merged) == 3 * alone

    pool, rules = recorded / "rules/pool-uprobes.data", ROOT / "examples/rules/pool.rules"
    spans = fleet.run("spans", [pool] * 2, workers=0, rules=rules)
    # The workload holds three of its requests up for 100 ms.
    assert sum(row["count"] for row in spans.histogram if row["from_ns"] >= 10**8) == 6
    assert sum(row["count"] for row in spans.histogram) == next(iter(spans.merged))["count"]


def test_stat_counts_each_event_once_and_judges_each_by_itself(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def lines(prefix, faults):
        # `instructions` has two metrics, and `cycles` is in two groups.
        counts = [(4000, "cycles"), (8000, "instructions"), (1000, "stalled-cycles-frontend")]
        counts += [(4100, "cycles"), (faults, "page-faults"), ("<not supported>", "branches")]
        return "".join(f"{prefix}{count},,{event},1000,100.00,,\n" for count, event in counts)

    def two_seconds(faults):
        return "".join(lines(f"{second}.000000000,", faults) for second in (1, 2))

    files = [write(f"{n}.csv", two_seconds(faults)) for n, faults in enumerate([10] * 5 + [90])]
    files.append(write("cpus.csv", "".join(f"4.000000000,CPU{n},6,,cs,9,100.00,,\n" for n in "01")))
    summary = fleet.run("stat", files, workers=0)
    assert {row["event"]: (row["value"], row["elapsed_ns"]) for row in summary.merged} == {
        "cycles": (12 * 4000, 12e9),
        "instructions": (12 * 8000, 12e9),
        "stalled-cycles-frontend": (12 * 1000, 12e9),
        "page-faults": (280, 12e9),
        "cs": (12, 4e9),
    }
    assert summary.hosts.to_polars()["cs_per_s"].to_list() == [None] * 6 + [3]
    assert [(row["trace"], row["measure"], row["value"]) for row in summary.outliers] == [
        (str(files[5]), "page-faults_per_s", 90)
    ]


def test_counters_add_up_counts_and_no_ratios(hosts, recorded):
    trace = recorded / "perf/preempt-group-read-switch.data"
    summary = fleet.run("counters", [trace, trace, hosts[0]], workers=0)
    alone = [row for row in wakeline.open(trace).counters() if row["start_ns"] is not None]
    merged = sum(row["value"] for row in summary.merged)
    assert merged == 2 * sum(row["value"] for row in alone) > 0
    assert len(summary.failures) == 1

    rows = [{"counter": name, "start_ns": 1} for name in ("cycles", "ipc", "freq_mhz")]
    rows.append({"counter": "cpu_frequency_mhz", "start_ns": None})
    assert list(fleet._counts.of_counters(rows)) == rows[:1]


def test_bad_traces_are_listed_and_leave_the_rest_alone(hosts, recorded, tmp_path):
    bad = [tmp_path / "absent", ROOT / "LICENSE"]
    with pytest.warns(wakeline.TraceWarning, match="2 of 14 traces failed"):
        summary = fleet.run("latency", [bad[0], *hosts, bad[1]], workers=0)
    assert [row["trace"] for row in summary.failures] == list(map(str, bad))
    assert tables(summary)[:-1] == tables(fleet.run("latency", hosts, workers=0))[:-1]
    with pytest.raises(wakeline.Error, match="no trace could be read; .*No such file"):
        fleet.run("latency", bad, workers=0)
    with pytest.warns(wakeline.TraceWarning, match="1 of 1 traces are incomplete"):
        (host,) = fleet.run("latency", [recorded / "perf/messaging-lost.data"], workers=0).hosts
    assert host["host"] == "lab" and "the recorder lost" in host["warning"]


@pytest.mark.parametrize(
    "report, options, words",
    [
        ("latency", {"colour": 1}, "no option 'colour'"),
        ("latency", {"top": 3}, "top= changes the table"),
        ("graph", {}, "say how the rows of 'graph' merge"),
        ("latency", {"timeout": 1}, "needs a cluster"),
    ],
)
def test_mistakes_raise_before_anything_is_read(report, options, words):
    with pytest.raises(wakeline.UsageError, match=words):
        fleet.run(report, (1 / 0 for _ in "x"), workers=0, **options)


def test_a_host_costs_one_row_of_memory(tmp_path):
    script = Script()
    for tid in range(1, 101):
        script.switch(tid * US, 0, tid, "S")
    path = script.write(tmp_path / "many-threads")

    def peak(count):
        tracemalloc.start()
        fleet.run("tasks", (path for _ in range(count)), workers=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # To keep a host's 100 rows would take 20 kB.
    assert (peak(110) - peak(10)) / 100 < 5000


@pytest.fixture
def guarded(tmp_path):
    """The environment of a process that runs Dask; see site/sitecustomize.py."""
    strays = tmp_path / "strays"
    yield os.environ | {
        "PYTHONPATH": str(Path(__file__).parent / "site"),
        "FLEET_STRAYS": str(strays),
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
    }
    assert not strays.exists(), strays.read_text()


CLIENT = """
import json, pickle, sys, wakeline
traces = (line.rstrip("\\n") for line in sys.stdin)
pickle.dump(wakeline.fleet.run("latency", traces, **json.loads(sys.argv[1])), sys.stdout.buffer)
"""


@contextlib.contextmanager
def started(env, *words, **options):
    with subprocess.Popen([sys.executable, *map(str, words)], env=env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def fleet_run(env, traces, **options):
    """Gives a function that waits for the summary."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started(env, "-c", CLIENT, json.dumps(options), **pipes) as client:
        client.stdin.write("".join(f"{trace}\n" for trace in traces).encode())
        client.stdin.close()
        client.stdin = None
        yield lambda: pickle.loads(client.communicate(timeout=300)[0])


def eventually(attempt):
    deadline = time.monotonic() + 120
    while True:
        try:
            return attempt()
        except (OSError, ValueError):
            assert time.monotonic() < deadline
            time.sleep(0.02)


@contextlib.contextmanager
def cluster(env, folder, workers=2):
    """A scheduler's address, and the processes of its workers."""
    quiet = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    file = folder / "scheduler.json"
    scheduler = ["-m", "distributed.cli.dask_scheduler", *quiet, "--port", 0]
    with started(env, *scheduler, "--scheduler-file", file):
        address = eventually(lambda: json.loads(file.read_text())["address"])
        worker = ["-m", "distributed.cli.dask_worker", address, *quiet, "--no-nanny"]
        with contextlib.ExitStack() as stack:
            commands = [[*worker, "--nthreads", 1]] * workers
            yield address, [stack.enter_context(started(env, *words)) for words in commands]


def test_the_local_cluster_outlasts_a_crash(hosts, guarded, tmp_path):
    with fleet_run(guarded, [tmp_path / "crashes", *hosts], workers=2) as summary:
        *good, (failure,) = tables(summary())
    assert good == tables(fleet.run("latency", hosts, workers=0))[:-1]
    assert failure["error"] == "its analysis was killed: Killed"


HANGING = """
import sys, time, wakeline
def traces():
    for _ in range(5):
        print(time.monotonic())
        yield sys.argv[1]
wakeline.fleet.run("tasks", traces(), workers=1, timeout=0.2)
"""


def test_hanging_traces_time_out_and_only_a_few_are_taken_ahead(guarded, tmp_path):
    os.mkfifo(tmp_path / "hangs")
    command = [sys.executable, "-c", HANGING, tmp_path / "hangs"]
    done = subprocess.run(command, env=guarded, capture_output=True, text=True, timeout=300)
    assert "longer than the timeout of 0.2 s" in done.stderr
    taken = list(map(float, done.stdout.split()))
    assert taken[4] - taken[0] >= 0.2


def is_busy(process):
    statuses = (path.read_text() for path in Path("/proc").glob("[0-9]*/status"))
    return any(f"\nPPid:\t{process.pid}\n" in status for status in statuses)


def test_killing_a_worker_changes_nothing(hosts, guarded, tmp_path):
    traces = [*hosts, ROOT / "LICENSE", *hosts]
    with cluster(guarded, tmp_path) as (address, workers):
        with fleet_run(guarded, traces, scheduler=address) as summary:
            # It dies in the middle of a task.
            victim = eventually(lambda: min(n for n in (0, 1) if is_busy(workers[n])))
            workers[victim].kill()
            assert tables(summary()) == tables(fleet.run("latency", traces, workers=0))
        assert workers[1 - victim].poll() is None


def test_a_trace_that_kills_its_workers_fails_alone(hosts, guarded, tmp_path):
    """Dask gives up on every task of a dead worker here, so the others must be tried again."""
    env = guarded | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    traces = [hosts[0], tmp_path / "kills-its-worker", *hosts[1:]]
    with cluster(env, tmp_path, workers=3) as (address, workers):
        with fleet_run(env, traces, scheduler=address) as summary:
            *good, (failure,) = tables(summary())
        assert [worker.poll() for worker in workers].count(None) == 1
    assert good == tables(fleet.run("latency", hosts, workers=0))[:-1]
    assert failure == {"trace": str(traces[1]), "error": "each worker that took it died"}


def write_locked_host(folder, name, variable="cache_lock", workers=4):
    """All workers but one wait for the lock, throughout."""
    program = Program(seed=1)
    for number in range(int(name[-1])):
        program.variable(f"padding_{number}")
    lock = Lock(program, variable)

    def worker():
        while True:
            yield 100
            yield from lock.hold("refresh", nap(3 * MS, "fetch"))

    program.start("main", forever(100, nap(200 * MS)))
    for number in range(workers):
        program.start(f"worker-{number + int(name[-1])}", worker())
    (folder / name).mkdir()
    return program.play(folder / name, 500 * MS)


def test_findings_merge_by_cause_and_object(tmp_path):
    traces = [
        write_locked_host(tmp_path, "host-0", workers=3),
        write_locked_host(tmp_path, "host-1", workers=6),
        write_locked_host(tmp_path, "host-2", workers=4),
        write_locked_host(tmp_path, "host-3", "log_lock", workers=3),
    ]
    summary = fleet.run("why", traces, workers=0)
    cache, log = summary.merged
    assert [(row["cause"], row["object"], row["hosts"]) for row in (cache, log)] == [
        ("lock", "cache_lock", 3),
        ("lock", "log_lock", 1),
    ]
    assert cache["blocking_ns"] == pytest.approx((2 + 5 + 3) * 500 * MS * US, rel=0.05)
    assert (cache["worst_trace"], cache["in"]) == (str(traces[1]), "refresh")
    assert cache["worst_blocking_ns"] == pytest.approx(5 * 500 * MS * US, rel=0.05)
    assert list(fleet.run("why", traces[::-1], workers=0).merged) == [cache, log]
    assert summary.merged.to_polars()["hosts"].to_list() == [3, 1]


def finding(cause, kind, on, waiters="worker-*", place="refresh", program="app"):
    named = {"cause": cause, "on_kind": kind, "on": on, "waiters": waiters, "program": program}
    return named | {"in": place, "blocking_ns": 1, "most_waiters": 1, "longest_ns": None}


def pod(number):
    return f"/kubepods.slice/pod{number * 8}_1111_2222_3333_{number * 12}.slice/{number * 64}.scope"


@pytest.mark.parametrize(
    "cause, kind, one, other, are_the_same",
    [
        ("lock", "futex", ["0x7f10"], ["0x5520"], True),
        ("lock", "futex", ["0x7f10"], ["0x7f10", "logger"], False),
        ("lock", "futex", ["0x7f10"], ["0x7f10", "worker-*", "flush"], False),
        ("lock", "futex", ["mutex"], ["mutex", "logger", "flush"], True),
        ("lock", "futex", ["mutex"], ["mutex", "worker-*", "refresh", "other"], False),
        ("lock", "semaphore", ["semaphore set 3"], ["semaphore set 9"], True),
        ("lock", "file-lock", ["file lock"], ["file lock", "dpkg"], False),
        ("queue", "threads", ["io-3"], ["io-*"], True),
        ("queue", "threads", ["io-3"], ["gc-3"], False),
        ("cpu", "threads", ["/batch"], ["/backup", "worker-7"], True),
        ("cpu", "threads", ["/"], ["/", "nginx"], False),
        ("disk", "device", ["254:0"], ["nvme0n1"], True),
        ("network", "device", ["10.0.0.1:5432"], ["10.0.9.9:5432"], True),
        ("network", "device", ["10.0.0.1:5432"], ["10.0.0.1:6379"], False),
        ("quota", "cpu.max", [pod("a")], [pod("b")], True),
        ("quota", "cpu.max", [pod("a")], [pod("b"), "nginx"], False),
        ("quota", "cpu.max", ["/web"], ["/web", "nginx"], True),
        ("quota", "cpu.max", ["/web"], ["/db"], False),
        ("memory", "memory.high", ["/session-4.scope"], ["/session-71.scope"], True),
        ("work", "span", ["tcp:80"], ["tcp:81"], False),
    ],
)
def test_what_makes_two_findings_the_same(cause, kind, one, other, are_the_same):
    found = _findings.of_host([finding(cause, kind, *one), finding(cause, kind, *other)])
    assert [row["blocking_ns"] for row in found.values()] == ([2] if are_the_same else [1, 1])

"""wakeline report: against perf report on recordings, and against arithmetic on generated files."""

import json
import shutil
import subprocess
import sys

import pytest
from perfwriter import Event
from samples_support import GUEST, mapped, our_report, perf_report, sample, write
from script import Script

KEYS = "comm,dso,symbol"


@pytest.fixture(autouse=True)
def own_home(wakeline, tmp_path):
    wakeline.env["HOME"] = str(tmp_path)


@pytest.mark.parametrize(
    "name, keys",
    [("preempt-cpu-clock", KEYS), ("preempt-group-read", KEYS), ("chain-callchains", "dso,symbol")],
)
def test_equals_perf(wakeline, recorded, tmp_path, name, keys):
    program = tmp_path / "root/usr/local/bin/workloads"
    program.parent.mkdir(parents=True)
    shutil.copy(recorded / "symbols/workloads.elf", program)
    options = ["--kallsyms", recorded / "symbols/kallsyms", "--symfs", tmp_path / "root"]
    trace = recorded / f"perf/{name}.data"
    expected = perf_report(trace, keys, tmp_path, *options)
    assert any(not symbol.startswith("0x") for *_, symbol in expected)
    assert our_report(wakeline, trace, keys, *options) == expected


def test_text(wakeline, recorded):
    folder, trace = recorded / "symbols", recorded / "perf/preempt-cpu-clock.data"
    result = wakeline(
        "report", "--stdio", "--no-children", "--top", 4, "--symfs", folder,
        "--kallsyms", folder / "kallsyms", trace,
    )
    # The figures are perf report's.
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "214 samples of cpu-clock, for a count of 428857712",
        "",
        "Overhead Samples Command Shared Object Symbol",
        "38.79% 83 spinner-0 workloads [.] spin",
        "36.45% 78 spinner-1 workloads [.] spin",
        "18.69% 40 fifo-intruder workloads [.] spin",
        "0.47% 1 lab-main [kernel.kallsyms] [k] kmem_cache_free_bulk.part.0",
    ]


@pytest.mark.parametrize(
    "name",
    ["armv7-3.4", "callgraph-3.8", "group_desc-4.14", "hw_and_sw-3.4", "hybrid_topology"],
)
def test_equals_perf_on_public_files(wakeline, public, tmp_path, name):
    trace = public / f"perf/quipper-{name}.data"
    assert our_report(wakeline, trace, KEYS) == perf_report(trace, KEYS, tmp_path) != {}


def test_other_machines_get_none_of_our_symbols(wakeline, public):
    """This has no build ids, and names files that any machine has."""
    rows = wakeline.json("report", public / "perf/quipper-piped.header_features_aligned-6.12.data")
    assert {row["dso"] for row in rows} >= {"libc.so.6", "[kernel.kallsyms]"}
    assert all(row["symbol"].startswith("0x") for row in rows)


@pytest.mark.parametrize("options", [[], ["--buildid-mmap"], ["--no-buildid"]])
def test_own_recording(wakeline, tmp_path, options):
    command = ["perf", "record", "-e", "cpu-clock:u", "-F", "4000", "-N", "--no-bpf-event"]
    command += [*options, "-o", "perf.data", "--", sys.executable, "-c", "sorted(range(10**6))"]
    if subprocess.run(command, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("perf cannot record here")
    trace = tmp_path / "perf.data"
    ours, perfs = our_report(wakeline, trace, KEYS), perf_report(trace, KEYS, tmp_path)
    assert sum(ours.values()) == sum(perfs.values())
    # perf takes stubs in the order of their relocations, and lets _init reach over them.
    named = {key: n for key, n in perfs.items() if not key[2].endswith(("@plt", "_init"))}
    named = {key: n for key, n in named.items() if not key[2].startswith("0x")}
    # It also takes its own vDSO for the recorded one, with no build id to go by.
    named = {key: n for key, n in named.items() if key[1] != "[vdso]"}
    assert named and {key: ours[key] for key in named} == named


def test_cpu_and_tid(wakeline, recorded):
    trace = recorded / "perf/preempt-full.data"
    expected = {}
    for event in wakeline.csv("dump", "-e", "sched_switch", trace):
        if event["tid"] is not None:
            key = event["cpu"], event["tid"]
            expected[key] = expected.get(key, 0) + 1
    rows = wakeline.csv("report", "-s", "cpu,tid", "-e", "sched_switch", trace)
    assert {(row["cpu"], row["tid"]): row["samples"] for row in rows} == expected


def test_hardware_group(wakeline, recorded):
    """The arm64 guest runs at 1 GHz and 0.25 instructions a cycle."""
    rows = wakeline.csv("report", "-s", "comm", recorded / "perf/arm64-preempt-group-read.data")
    spinner = next(row for row in rows if row["comm"] == "spinner-0")
    assert spinner["ghz"] == pytest.approx(1, rel=0.02)
    assert spinner["insn_per_cycle"] == pytest.approx(0.25, rel=0.05)
    assert sum(row["instructions_pct"] for row in rows) == pytest.approx(100)


@pytest.fixture
def group(tmp_path):
    totals = [(100, 50, 10, 1), (400, 650, 110, 21), (1000, 950, 210, 26)]
    events = [
        sample(10**9 * (i + 1), ip, counters=counters)
        for i, (ip, counters) in enumerate(zip((0x10, 0x20, 0x10), totals))
    ]
    return write(tmp_path / "g", events, group=("instructions", "branches", "branch-misses"))


def test_members_and_metrics(wakeline, group):
    first, second = wakeline.csv("report", "--metric", "cpi=cycles/instructions", group)
    wanted = dict(
        symbol="0x0000000000000010", samples=2, period=700, overhead_pct=70, instructions_count=350,
        insn_per_cycle=0.5, cpi=2, branch_miss_pct=pytest.approx(100 * 6 / 110),
    )
    assert {name: first[name] for name in wanted} == wanted
    assert second["instructions_pct"] == pytest.approx(100 * 600 / 950)
    assert "branch-misses of all branches" in wakeline("report", group).stdout
    assert "nothing" in wakeline("report", "--metric", "x=nothing", group, status=2).stderr


@pytest.mark.parametrize("name", ["mem_load_retired.l3_miss", "x" * 2000], ids=["usual", "huge"])
def test_a_members_name_can_be_long(wakeline, tmp_path, name):
    events = [sample(10**9 * turn, 0x10, counters=(100 * turn, 7 * turn)) for turn in (1, 2)]
    trace = write(tmp_path / "g", events, group=(name,))
    column = name.replace(".", "_") + "_count"
    assert json.loads(wakeline("report", "--format", "json", trace).stdout)[column] == 14
    assert wakeline.csv("report", trace)[0][column] == 14


def test_samples_left_out_still_end_a_delta(wakeline, group):
    (row,) = wakeline.csv("report", "--time-limit", "2.5:", group)
    assert (row["period"], row["instructions_count"], row["overhead_pct"]) == (600, 300, 100)


def test_several_events(wakeline, tmp_path):
    events = [sample(1, 16, period=30), sample(2, 32, period=10)]
    trace = write(tmp_path / "t", [*events, sample(3, 16, name="instructions", period=60)])
    rows = wakeline.csv("report", trace)
    assert [(row["event"], row["overhead_pct"]) for row in rows] == [
        ("cycles", 75), ("cycles", 25), ("instructions", 100),
    ]
    assert wakeline("report", trace).stdout.count("Overhead") == 2
    assert len(wakeline.csv("report", "-e", "ins*", trace)) == 1
    assert [row["insn_per_cycle"] for row in wakeline.csv("report", "--group", trace)] == [2, 0]


def test_tasks_can_be_chosen(wakeline, recorded):
    trace = recorded / "perf/preempt-cpu-clock.data"
    rows = wakeline.csv("report", "-s", "comm", "--limit-to-tasks", "fifo*", trace)
    assert [(row["samples"], row["overhead_pct"]) for row in rows] == [(40, 100)]
    assert "no task with samples" in wakeline("report", "--limit-to-tasks", "none", trace).stderr


@pytest.mark.parametrize("big_endian", [False, True])
def test_address_spaces_change(wakeline, tmp_path, big_endian):
    def fork(time, pid):
        return Event(time, 0, 1, 1, "FORK", dict(pid=pid, ppid=1, tid=pid, ptid=1))

    events = [
        mapped(1, "/a", 0x1000, 0x3000, offset=0x100000),
        fork(2, 2),
        mapped(3, "/b", 0x2000, 0x1000),
        sample(4, 0x1001, period=9),
        sample(5, 0x2002, period=8),
        sample(6, 0x3003, period=7),
        sample(7, 0x2004, pid=2, period=6),
        Event(8, 0, 2, 2, "COMM", dict(comm="new", by_exec=True)),
        sample(9, 0x2005, pid=2, period=5),
        fork(10, 2),
        sample(11, 0x2006, pid=2, period=4),
        sample(12, 0x2007, mode=GUEST, period=3),
        sample(13, 0x4000, period=2),
    ]
    rows = wakeline.csv("report", write(tmp_path / "t", events, big_endian=big_endian))
    assert [(row["dso"], int(row["symbol"], 16)) for row in rows] == [
        ("a", 0x100001), ("b", 2), ("a", 0x102003), ("a", 0x101004), ("[unknown]", 0x2005),
        ("b", 6), ("[unknown]", 0x2007), ("[unknown]", 0x4000),
    ]
    assert [row["mode"] for row in rows[-2:]] == ["guest", "user"]


def test_refusals(wakeline, recorded):
    trace = recorded / "perf/preempt-cpu-clock.data"
    assert "choose from" in wakeline("report", "-s", "size", trace, status=2).stderr
    assert "info --events" in wakeline("report", "-e", "cycles", trace, status=1).stderr
    for other in ("lttng/chain", "perf/chain-switch-events-user.data"):
        assert "perf record" in wakeline("report", recorded / other, status=1).stderr
    assert "report" not in wakeline.json("info", recorded / "lttng/chain")[0]["commands"]


@pytest.mark.parametrize("with_switches", [False, True])
def test_each_trace_of_one_host_names_its_threads(wakeline, tmp_path, with_switches):
    script = Script({5: "other"})
    script.switch(1, 0, 5)
    traces = [script.write(tmp_path / "switches")] * with_switches
    for pid, comm in ((10, "first"), (20, "second")):
        events = [
            Event(pid, 0, pid, pid, "COMM", dict(comm=comm, by_exec=True)),
            Event(pid + 1, 0, pid, pid, "FORK", dict(pid=pid + 1, ppid=pid, tid=pid + 1, ptid=pid)),
            sample(pid + 2, 1, pid=pid),
            sample(pid + 3, 1, pid=pid + 1),
        ]
        traces.append(write(tmp_path / comm, events))
    rows = wakeline.csv("report", "--same-host", "-e", "cycles", "-s", "comm", *traces)
    assert [(row["comm"], row["samples"]) for row in rows] == [("first", 2), ("second", 2)]


def test_samples_of_tracepoints_are_no_profile(wakeline, recorded):
    assert "not CPU time" in wakeline("report", recorded / "perf/chain-full.data").stderr
    assert "stat" not in wakeline.json("info", recorded / "perf/chain-full.data")[0]["commands"]


def test_threads_with_no_name_go_by_their_ids(wakeline, tmp_path):
    pids = [1, 7, 7, 8]
    events = [sample(1000 + i, 0x1000, pid, period=10) for i, pid in enumerate(pids)]
    trace = write(tmp_path / "t", events)
    assert our_report(wakeline, trace, "comm") == {("one",): 10, (":7",): 20, (":8",): 10}
    assert our_report(wakeline, trace, "comm") == perf_report(trace, "comm", tmp_path)

"""Counters read at switches and samples, in `counters`, `tasks` and `why`."""

import re
from collections import Counter

import pytest
from pytest import approx

import perfwriter
from samples_support import SampleWriter
from scene import A, B, ZERO, limit, segments
from script import Script
from support import seconds

GROUP = ("cycles", "instructions")
ARM64 = "perf/arm64-chain-switch-counters.data"
# On one CPU: who runs, for how many microseconds, and its cycles and instructions.
RUNS = [
    (A, 100, 100_000, 300_000),
    (B, 50, 150_000, 75_000),
    (A, 900, 2_700_000, 900_000),
    (0, 500, 1_000, 100),
    (B, 200, 400_000, 800_000),
]


def counted_script(lost_in=None):
    """The switch that ends each run reads the CPU's totals."""
    script = Script({A: "A", B: "B"})
    time, totals = ZERO, [1, 777, 555]
    script.switch(time, 0, RUNS[0][0]).fields["counters"] = tuple(totals)
    for number, (_, length, cycles, instructions) in enumerate(RUNS):
        time += length * 1000
        totals = [totals[0] + 1, totals[1] + cycles, totals[2] + instructions]
        if number == lost_in:
            script.lost(time - 1, 0, 2)
        following = RUNS[number + 1][0] if number + 1 < len(RUNS) else 0
        script.switch(time, 0, following).fields["counters"] = tuple(totals)
    return script


@pytest.fixture
def counted(tmp_path):
    return counted_script().write(tmp_path / "perf.data", group=GROUP)


def test_each_run_has_its_own_counts(wakeline, counted):
    rows = wakeline.csv("tasks", counted)
    assert [(r["tid"], r["cycles"], r["instructions"], r["ipc"], r["freq_mhz"]) for r in rows] == [
        (tid, cycles, instructions, approx(instructions / cycles), approx(cycles / length))
        for tid, length, cycles, instructions in RUNS
        if tid
    ]
    assert re.search(r"IPC +MHz\n.* 3\.00\d* +1000\n", wakeline("tasks", counted).stdout)


def test_a_thread_sums_and_then_divides(wakeline, counted):
    expected = approx(1_200_000 / 2_800_000), approx(2_800_000 / 1000)
    summary = wakeline.csv("tasks", "--summary-only", counted)[0]
    assert (summary["tid"], summary["ipc"], summary["freq_mhz"]) == (A, *expected)
    rows = wakeline.csv("why", "-t", A, counted)
    assert [(r["ipc"], r["freq_mhz"]) for r in rows if r["state"] == "running"] == [expected]
    assert {r["ipc"] for r in rows if r["state"] != "running"} == {None}
    assert "at 0.43 IPC and 2800 MHz" in wakeline("why", "-t", A, counted).stdout


@pytest.mark.parametrize("command", [("tasks", "--summary-only"), ("why", "-t", A)])
def test_mhz_from_aperf_and_mperf(wakeline, tmp_path, command):
    """mperf counts 1000 in each microsecond that the CPU is not halted, which is half of them."""
    script, mperf = counted_script(), 0
    for event, (_, length, *_) in zip(script.events, [(0, 0), *RUNS]):
        switches, cycles, _ = event.fields["counters"]
        mperf += length * 500
        event.fields["counters"] = (switches, cycles, cycles, mperf)
    options = perfwriter.Options(group=("cycles", "msr/aperf/", "msr/mperf/"))
    SampleWriter(script.events, script.existing, options).write(tmp_path / "t")
    for given, mhz, note in (
        (("--base-freq=1GHz",), 5600, "1000 MHz, from --base-freq"),
        ((), 2800, "MHz is cycles over time"),
    ):
        rows = wakeline.csv(*command, *given, "t")
        assert next(row["freq_mhz"] for row in rows if row["freq_mhz"]) == approx(mhz)
        assert note in wakeline(*command, *given, "t").stderr


def test_part_of_a_run_counts_by_its_time(wakeline, counted):
    rows = segments(wakeline, counted, A, *limit(0, 450))
    assert [r["ipc"] for r in rows] == [3, None, approx(1 / 3)]
    row = wakeline.csv("why", "-t", A, *limit(0, 450), counted)[0]
    assert row["ipc"] == approx((300_000 + 900_000 / 3) / (100_000 + 2_700_000 / 3))


def test_counts_across_a_loss_are_absent(wakeline, tmp_path):
    trace = counted_script(lost_in=2).write(tmp_path / "perf.data", group=GROUP)
    summary = wakeline.csv("tasks", "--summary-only", trace)
    assert [(r["tid"], r["cycles"]) for r in summary] == [(A, 100_000), (B, 550_000)]
    values = [r["value"] for r in wakeline.csv("counters", "--counter", "cycles", trace)]
    assert values == [777, 100_000, 150_000, 1_000, 400_000]
    rows = wakeline.csv("why", "-t", A, trace)
    assert [r["ipc"] for r in rows if r["state"] == "running"] == [3]


def test_task_analyzers_files_keep_their_columns(wakeline, counted, tmp_path):
    plain = counted_script().write(tmp_path / "plain.data")
    for trace in (counted, plain):
        wakeline("tasks", trace, "--csv", f"{trace}.rows", "--csv-summary", f"{trace}.sums")
    for end in ("rows", "sums"):
        assert (tmp_path / f"perf.data.{end}").read_text() == (
            tmp_path / f"plain.data.{end}"
        ).read_text()
    assert "ipc" not in wakeline.csv("tasks", plain)[0] | wakeline.csv("why", "-t", A, plain)[0]


def test_tracks_of_switches(wakeline, counted):
    rows = wakeline.csv("counters", counted, "--time-limit", f"{seconds(ZERO + 1)}:")
    expected, time = [], ZERO
    for tid, length, cycles, instructions in RUNS:
        values = dict(cycles=cycles, instructions=instructions, ipc=instructions / cycles)
        if tid:  # an idle CPU halts
            values["freq_mhz"] = cycles / length
        start, time = time, time + length * 1000
        expected += [(start, time, tid, name, approx(value)) for name, value in values.items()]
    assert [(r["start_ns"], r["time_ns"], r["tid"], r["counter"], r["value"]) for r in rows] == (
        expected
    )
    chosen = wakeline.csv("counters", counted, "--limit-to-tasks", "B", "--counter", "i?c")
    assert [r["value"] for r in chosen] == [0.5, 2]


def test_the_arm64_guest_runs_at_its_known_rates(wakeline, recorded, truth):
    tid = truth(ARM64).tid("chain-C")
    (row,) = wakeline.csv("tasks", "--summary-only", "--limit-to-tasks", tid, recorded / ARM64)
    known = approx(0.25, rel=0.001), approx(1000, rel=0.001)
    assert (row["ipc"], row["freq_mhz"]) == known
    rows = wakeline.csv("why", "-t", "chain-A", recorded / ARM64)
    assert [(r["ipc"], r["freq_mhz"]) for r in rows if r["state"] == "running"][0] == (
        approx(0.25, rel=0.01),
        approx(1000, rel=0.01),
    )
    samples = wakeline.csv("counters", recorded / "perf/arm64-preempt-group-read.data")
    typical = Counter((r["counter"], float(f"{r['value']:.2g}")) for r in samples)
    assert min(typical["ipc", 0.25], typical["freq_mhz", 1000]) > 0.9 * 1359 / 3


@pytest.mark.parametrize("table", [(), ("--segments",)])
def test_cached_and_saved_graphs_keep_the_counts(wakeline, counted, table):
    expected = wakeline.csv("why", "-t", A, *table, counted)
    wakeline("graph", "--save", "saved.graph", counted)
    for trace in (counted, counted, "saved.graph"):
        assert wakeline.csv("why", "-t", A, *table, "--cache", "always", trace) == expected


def test_frequency_and_markers_in_text(wakeline, tmp_path):
    events = [
        "cpu_frequency: state=1800500 cpu_id=3",
        "tracing_mark_write: C|40|queue depth|7",
        "tracing_mark_write: C|40|queue depth|-2.5|category",
        "tracing_mark_write: C|40|no value",
        "tracing_mark_write: C|40|words|many",
        "tracing_mark_write: B|40|a span|3",
        "tracing_mark_write: C|40|=bytes|123456789012345",
    ]
    lines = [f"app-41 [001] ..... 5.00000{i}: {text}\n" for i, text in enumerate(events)]
    (tmp_path / "trace.txt").write_text("# tracer: nop\n" + "".join(lines))
    rows = wakeline.csv("counters", "trace.txt")
    columns = ("time_ns", "cpu", "pid", "tid", "counter", "value")
    assert [tuple(map(row.get, columns)) for row in rows] == [
        (5_000_000_000, 3, None, None, "cpu_frequency_mhz", 1800.5),
        (5_000_001_000, 1, 40, 41, "queue depth", 7),
        (5_000_002_000, 1, 40, 41, "queue depth", -2.5),
        (5_000_006_000, 1, 40, 41, "'=bytes", 123456789012345),
    ]


def test_frequency_in_perf_data(wakeline, tmp_path):
    script = Script()
    script.tracepoint(1000, 0, "cpu_frequency", state=2_400_000, cpu_id=1)
    (row,) = wakeline.csv("counters", script.write(tmp_path / "perf.data", cpus=2))
    assert (row["time_ns"], row["cpu"], row["value"]) == (1000, 1, 2400)


def test_frequency_in_a_public_script(wakeline, public):
    trace = public / "perf/traceshark-8cpu.script.txt"
    printed = re.findall(r"cpu_frequency: state=(\d+) cpu_id=(\d+)", trace.read_text())
    rows = wakeline.csv("counters", trace)
    assert printed and Counter((r["cpu"], r["value"]) for r in rows) == Counter(
        (int(cpu), int(khz) / 1000) for khz, cpu in printed
    )


def test_a_trace_without_counters_says_how_to_get_them(wakeline, recorded):
    result = wakeline("counters", recorded / "perf/chain-switch.data", status=1)
    assert "--preset counters" in result.stderr
    for trace, listed in (("perf/chain-switch.data", False), (ARM64, True)):
        commands = re.search("Commands(.*)", wakeline("info", recorded / trace).stdout)[1]
        assert ("counters" in commands.split()) == listed


def test_reference_counters_give_the_speed_while_not_halted(wakeline, tmp_path, monkeypatch):
    monkeypatch.setitem(perfwriter.COUNTERS, "ref-cycles", (0, 9))
    # The third count of each run is then its ref-cycles.
    trace = counted_script().write(tmp_path / "perf.data", group=("cycles", "ref-cycles"))
    wakeline("graph", "--save", "saved.graph", trace)
    base, expected = ("--base-freq", "2GHz"), approx(2000 * 2_800_000 / 1_200_000)
    summary = wakeline.csv("tasks", "--summary-only", *base, trace)[0]
    assert (summary["ipc"], summary["freq_mhz"]) == (None, expected)
    for source in (trace, "saved.graph"):
        assert wakeline.csv("why", "-t", A, *base, source)[0]["freq_mhz"] == expected
        assert "2000 MHz, from --base-freq" in wakeline("why", "-t", A, *base, source).stderr
    speeds = wakeline.csv("counters", "--counter", "freq_mhz", *base, trace)[1:]
    assert [r["value"] for r in speeds] == [approx(2000 * run[2] / run[3]) for run in RUNS]


def test_with_a_group_for_each_kind_of_core_a_switch_is_read_once(wakeline, recorded):
    trace = recorded / "hybrid/chain-hybrid.data"
    rows = wakeline.csv("counters", "--counter", "big*,little*", trace)
    kinds = {(row["cpu"], row["counter"].split("/")[0]) for row in rows}
    assert kinds == {(0, "big"), (1, "big"), (2, "little"), (3, "little")}
    events = wakeline.csv("info", "--events", trace)
    assert sum(row["count"] for row in events if row["event"] == "sched:sched_switch") == len(rows)

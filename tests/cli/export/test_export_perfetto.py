"""export --to perfetto, read back as Perfetto would."""

from collections import defaultdict

import perfetto
import pytest
from hosts_support import two_hosts
from rules_support import marker, write_trace
from scene import A, B, C, US, ZERO, Scene, joined, limit
from simulator import simulate
from support import seconds

CHAIN = "perf/chain-full.data"


@pytest.fixture
def export(wakeline, tmp_path):
    def export(*arguments):
        wakeline("export", "--to", "perfetto", "-o", "out.pftrace", *arguments)
        return perfetto.Trace(tmp_path / "out.pftrace")

    return export


def differing_states(trace, rows):
    """The known intervals among `rows` for which Perfetto would show another state."""
    shown = defaultdict(list)
    for thread in trace.threads:
        key = trace.machines.get(thread.machine), thread.tid
        shown[key] += joined((a, 2**63 if b is None else b, state) for a, b, state in thread.states)
    return [
        row for row in rows
        if row["state"] != "unknown" and not any(
            a <= row["start_ns"] and row["end_ns"] <= b and state == row["state"]
            for a, b, state in shown[row.get("host"), row["tid"]]
        )
    ]


def check_against_reports(wakeline, trace, *arguments):
    rows = wakeline.csv("tasks", *arguments)
    runs = {(trace.machines.get(run.machine), *run[1:]) for run in trace.runs}
    columns = "host", "cpu", "in_ns", "out_ns", "tid", "comm"
    assert rows and {tuple(map(row.get, columns)) for row in rows} <= runs
    assert differing_states(trace, wakeline.csv("latency", "--intervals", *arguments)) == []


@pytest.mark.parametrize(
    "name",
    [
        CHAIN,
        "perf/disk-full.data",
        "perf/chain-same-run.data",
        "lttng/chain-same-run",
        "ftrace/chain-same-run.dat",
    ],
)
def test_runs_and_states_are_those_of_the_reports(wakeline, export, recorded, name):
    check_against_reports(wakeline, export(recorded / name), recorded / name)


@pytest.mark.parametrize("seed", range(3))
def test_states_are_the_simulated_ones_across_several_bundles(wakeline, export, tmp_path, seed):
    world = simulate(seed, steps=9000, cpus=2, never=("exec",))
    path = world.write(tmp_path / "perf.data")
    trace = export(path)
    assert len(trace.runs) > 2048
    first_run = {}
    for run in trace.runs:
        first_run.setdefault(run.tid, run.end)
    last = max(run.end for run in trace.runs)
    true = [
        dict(start_ns=one.start, end_ns=one.end, state=one.state, tid=one.tid)
        for thread in world.threads
        for one in thread.states()
        if first_run.get(one.tid, last) <= one.start < one.end < last - 100 * US
    ]
    assert len(true) > 4000 and differing_states(trace, true[::5]) == []


def test_wakers_are_threads_or_interrupts(export, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(1, B)
    scene.wake_up(3, B, by=A)
    scene.sleep(4, B, "D")
    scene.irq_entry(5, 0, 24, "nvme0")
    scene.waking(6, 0, B, 1)
    scene.irq_exit(7, 0, 24)
    scene.run(8, B)
    scene.waking(9, 0, B, 1)  # before it has left its CPU
    scene.sleep(10, B)
    scene.run(12, B)
    scene.sleep(13, A)
    trace = export(scene.write(tmp_path / "perf.data"))
    assert [
        ((w.time - ZERO) // US, w.tid, w.target, "interrupt" if w.by_interrupt else w.waker)
        for w in trace.wakings
    ] == [(3, B, 1, A), (6, B, 1, "interrupt"), (10, B, 1, A)]


def test_threads_have_their_names_and_processes(export, recorded, truth):
    trace = export(recorded / CHAIN)
    threads = {thread.tid: thread for thread in trace.threads}
    for begin in truth(CHAIN).begins:
        assert (threads[begin.tid].pid, threads[begin.tid].name) == (begin.pid, begin.comm)
        assert (0, begin.pid) in trace.processes


def test_a_reused_tid_is_another_thread_and_any_name_is_utf8(export, tmp_path):
    scene = Scene({A: "A"})
    scene.run(0, A)
    for time, name in (10, b"first\xff"), (20, "second"):
        scene.fork(time, 0, C, comm=name)
        scene.switch(time + 1, 1, C)
        scene.exit(time + 2, 1)
        scene.switch(time + 3, 1, 0, "X")
    scene.sleep(30, A)
    threads = export(scene.write(tmp_path / "perf.data")).threads
    assert [
        (thread.name, [state for *_, state in thread.states])
        for thread in threads if thread.tid == C
    ] == [(name, ["runnable", "running", "dead"]) for name in ("first\ufffd", "second")]


def test_a_thread_that_takes_its_leaders_tid_becomes_a_new_one(wakeline, export, tmp_path):
    scene = Scene({A: "A"})
    scene.run(0, A)
    scene.fork(1, 0, B, thread=True)
    scene.switch(2, 1, B)
    scene.exit(3, 0)
    scene.switch(4, 0, 0, "Z")
    scene.exec(5, 1, "other")
    scene.switch(6, 1, 0, "R")
    scene.switch(8, 1, A)
    scene.switch(9, 1, 0, "S")
    assert [
        (thread.tid, [((start - ZERO) // US, state) for start, _, state in thread.states])
        for thread in export(scene.write(tmp_path / "perf.data")).threads
    ] == [
        (A, [(0, "running"), (4, "dead")]),
        (B, [(1, "runnable"), (2, "running"), (6, "dead")]),
        (A, [(6, "runnable"), (8, "running"), (9, "sleeping")]),
    ]
    runs = [row for row in wakeline.csv("tasks", "out.pftrace") if row["cpu"] == 1 and row["tid"]]
    assert [(row["tid"], row["runtime_ns"]) for row in runs] == [(A, 4 * US), (A, US)]


def test_losses_and_unknown_states_are_marked(wakeline, export, tmp_path):
    world = simulate(1, steps=1500, never=("exec", "exit"))
    world.lose(0)
    path = world.write(tmp_path / "perf.data")
    trace = export(path)
    check_against_reports(wakeline, trace, path)
    (loss,) = wakeline.csv("info", "--losses", path)
    assert [s[:3] for s in trace.slices if s.track[0] == "Lost events"] == [
        (("Lost events", "CPU 0"), loss["start_ns"], loss["end_ns"])
    ]
    seen, unknown = set(), set()
    for row in wakeline.csv("latency", "--intervals", path):
        if row["state"] == "unknown" and row["tid"] in seen:
            unknown.add((row["tid"], row["start_ns"], row["end_ns"]))
        seen.add(row["tid"])
    marked = {(s.track[0], s.start, s.end) for s in trace.slices if s.name == "unknown"}
    assert unknown and marked >= unknown


@pytest.mark.parametrize("layers", [(), ("--layer", "wakeup,irq")])
def test_each_edge_is_a_flow(wakeline, export, recorded, layers):
    path = recorded / "perf/disk-full.data"
    rows = wakeline.csv("graph", path, *(layers or ("--layer", "fork,block,net")))
    flows = export(path, *layers).flows
    assert rows and sorted((f.category, f.from_ns, f.to_ns) for f in flows) == sorted(
        # A new thread's track begins just after its fork.
        (row["layer"], row["from_ns"], row["to_ns"] + (row["layer"] == "fork")) for row in rows
    )
    between_threads = {
        (f"task:{f.from_track[0]}", f"task:{f.to_track[0]}")
        for f in flows if isinstance(f.from_track[0], int) and isinstance(f.to_track[0], int)
    }
    assert between_threads and between_threads <= {(row["from"], row["to"]) for row in rows}


def markers_on_threads(trace):
    return [s for s in trace.slices if s.name != "unknown" and s.track[0] != "Spans"]


def test_rules_make_flows_and_markers_make_slices(export, tmp_path):
    path = write_trace(
        tmp_path, marker(1, A, "B|11|outer"), marker(2, A, "B|11|inner"), marker(3, A, "E|11"),
        marker(4, A, "put 7"), marker(5, A, "E|11"), marker(9, B, "got 7"),
    )
    rule = r"tracing_mark_write(buf=put (.*)).match(tracing_mark_write(buf=got \1))"
    (flow,) = export(path, "--rule", rule).flows
    assert flow.to_ns - flow.from_ns == 5 * US and flow.from_track != flow.to_track
    slices = markers_on_threads(export(path, "--layer", "markers"))
    assert [(s.name, (s.end - s.start) // US) for s in slices] == [
        ("inner", 1), ("outer", 4)
    ]


def test_spans_that_need_not_nest_are_flows(export, tmp_path):
    texts = ("S|11|load|1", "B|11|draw", "F|11|load|1", "E|11")
    path = write_trace(tmp_path, *(marker(time, A, text) for time, text in enumerate(texts, 1)))
    exported = export(path, "--layer", "markers")
    assert [flow.to_ns - flow.from_ns for flow in exported.flows] == [2 * US]
    assert [s.name for s in markers_on_threads(exported)] == ["draw"]


def test_counters_are_tracks(wakeline, export, recorded, tmp_path):
    trace = recorded / "perf/arm64-chain-switch-counters.data"
    rows, counters = wakeline.json("counters", trace), export(trace).counters
    points = sorted(
        (time, track[-1].split(": ")[-1], value)
        for track, values in counters.items() for time, value in values
    )
    listed = sorted((r["start_ns"] or r["time_ns"], r["counter"], r["value"]) for r in rows)
    assert rows and points == [(*when, pytest.approx(value)) for *when, value in listed]
    path = write_trace(tmp_path, marker(1, A, "C|11|depth|3"), marker(2, B, "C|11|depth|5"))
    assert {track: [v for _, v in values] for track, values in export(path).counters.items()} == {
        ("pid 11", "depth"): [3, 5]
    }


def test_the_path_is_a_track(wakeline, export, recorded, truth):
    tid = truth(CHAIN).tid("chain-A")
    slices = export(recorded / CHAIN, "--thread", "chain-A").slices
    rows = wakeline.csv("why", "--segments", "--thread", tid, recorded / CHAIN)
    who, states = (
        [s for s in slices if s.track == (f"Critical path of chain-A ({tid})", name)]
        for name in ("Thread", "State")
    )
    assert any(s.name.startswith("chain-C") for s in who)
    assert joined(
        (a.start, a.end, a.name, b.name.split(":")[0]) for a, b in zip(who, states, strict=True)
    ) == joined((r["start_ns"], r["end_ns"], f"{r['comm']} ({r['tid']})", r["state"]) for r in rows)


def test_each_host_is_a_machine(wakeline, export, recorded):
    traces = two_hosts(recorded)
    trace = export(*traces)
    assert trace.machines == {1: "lab-server", 2: "lab-client"}
    check_against_reports(wakeline, trace, *traces)
    assert any(
        "lab-server/" in flow.from_track[0] and "lab-client/" in flow.to_track[0]
        for flow in trace.flows
    )


def test_narrowing_cuts_times_and_threads(wakeline, export, recorded, truth, tmp_path):
    tid = truth(CHAIN).tid("chain-B")
    start, end = (truth(CHAIN).marks[place].time for place in (2, -2))
    narrow = "--limit-to-tasks", "chain-B", f"--time-limit={seconds(start)}:{seconds(end)}"
    trace = export(recorded / CHAIN, *narrow)
    assert {run.tid for run in trace.runs} == {tid}
    assert all(start <= time <= end for time, _, step, *_ in trace.queue if step != trace.resolve)
    scene = Scene()
    scene.run(0, A)
    scene.sleep(10, A)
    (thread,) = export(scene.write(tmp_path / "perf.data"), *limit(2, 5)).threads
    assert thread.states == [[ZERO + 2 * US, None, "running"]]


def test_a_forked_thread_has_no_twin(export, recorded):
    threads = export(recorded / CHAIN).threads
    assert len({thread.tid for thread in threads}) == len(threads)


def test_preemption_in_the_kernel_is_told_from_other_preemption(export, tmp_path):
    scene = Scene()
    scene.switch(0, 0, A)
    scene.switch(1, 0, B, "R+")
    scene.switch(2, 0, A, "R")
    scene.switch(3, 0, 0, "S")
    states = export(scene.write(tmp_path / "perf.data")).end_states
    assert [(tid, state) for _, tid, state in states] == [(A, perfetto.PREEMPTED), (B, 0), (A, 1)]


@pytest.mark.parametrize(
    "name",
    [
        CHAIN, "perf/oddnames-full.data", "perf/messaging-lost.data", "perf/chain-overwrite.data",
        "lttng/disk", "ftrace/messaging-lost.dat", "ftrace/chain-v7-zstd.report.txt",
        "perfetto/messaging-lost.pftrace", "perf/tcp-full.data",
    ],
)
def test_an_export_reads_back_with_the_same_runs_wakers_and_losses(wakeline, recorded, name):
    def read(path):
        sleep_ends = {
            (f"task:{row['tid']}", row["end_ns"])
            for row in wakeline.csv("latency", "--intervals", path)
            if row["state"] in ("sleeping", "uninterruptible") and row["duration_ns"]
        }
        wakers = {
            (row["to"], row["to_ns"]): (row["from"], row["from"][:5] == "task:" or row["label"])
            for row in wakeline.csv("graph", "--layer", "wakeup", path)
            if (row["to"], row["to_ns"]) in sleep_ends
        }
        rows = wakeline.csv("tasks", path)
        runs = {(row["cpu"], row["tid"], row["in_ns"], row["out_ns"]) for row in rows if row["tid"]}
        assert runs and wakers
        return runs, wakers, wakeline.csv("info", "--losses", path)

    wakeline("export", "--to", "perfetto", "-o", "out.pftrace", recorded / name)
    assert read("out.pftrace") == read(recorded / name)


@pytest.mark.parametrize("name", ["chain", "tcp"])
def test_an_export_reads_back_with_the_same_causes_on_a_path(wakeline, recorded, name):
    def causes(path, tid):
        rows = wakeline.csv("why", "--segments", "--thread", tid, path)
        return [
            (row["tid"], row["start_ns"], row["end_ns"], row["state"], row["detail"])
            for row in rows if row["state"] in ("timer", "network")
        ]

    path = recorded / f"perf/{name}-full.data"
    wakeline("export", "--to", "perfetto", "-o", "out.pftrace", path)
    tids = [row["tid"] for row in wakeline.csv("latency", path) if row["comm"].startswith(name)]
    expected = [causes(path, tid) for tid in tids]
    assert any(expected) and [causes("out.pftrace", tid) for tid in tids] == expected

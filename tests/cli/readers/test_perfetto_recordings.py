"""What Perfetto recorded, against its own trace processor and against perf."""

import zipfile
from collections import Counter, defaultdict
from statistics import median

import pytest
from scene import US, limit, segments
from support import SHARED, Truth, parse_csv

LAB = SHARED / "traces/current/perfetto"
ANDROID = SHARED / "traces/public/android"
STARTUP = ANDROID / "api32_startup_warm.perfetto-trace.zst"
WITH_PERF = "chain chain-plain chain-streamed lock disk tcp preempt oddnames messages".split()


def shared(path):
    if not path.exists():
        pytest.skip(f"the shared traces are absent: no {path}")
    return path


def totals(rows):
    found = defaultdict(lambda: (0, 0))
    for row in rows:
        found[row["tid"]] = found[row["tid"]][0] + 1, found[row["tid"]][1] + row["runtime_ns"]
    return found


def check_runs(wakeline, trace, is_compact=True):
    """The trace processor drops each CPU's first compact switch, and so the run that it starts."""
    table = trace.with_name(trace.name.partition(".")[0] + ".runs.csv")
    expected = {row["tid"]: (row["runs"], row["total_ns"]) for row in parse_csv(table.read_text())}
    first = {}
    for row in wakeline.json("dump", trace) if is_compact else ():
        if row["event"] == "sched_switch":
            first.setdefault(row["cpu"], row["time_ns"])
    rows = [row for row in wakeline.csv("tasks", trace) if row["in_ns"] != first.get(row["cpu"])]
    assert totals(row for row in rows if row["tid"]) == expected


@pytest.mark.parametrize("name", ["chain-deflate", "tcp"])
def test_runs_are_the_trace_processors(wakeline, recorded, name):
    check_runs(wakeline, recorded / f"perfetto/{name}.pftrace")


@pytest.mark.parametrize(
    "trace",
    [*(LAB / f"{name}.pftrace" for name in [*WITH_PERF, "chain-overwritten"]), STARTUP,
     ANDROID / "ms-test_trace.perfetto-trace.zst"],
    ids=lambda path: path.name,
)
def test_runs_of_the_shared_traces(wakeline, trace):
    check_runs(wakeline, shared(trace), "plain" not in trace.name and "ms-" not in trace.name)
    assert ("warning" in wakeline("latency", trace).stderr) == ("overwritten" in trace.name)


def test_the_trace_processors_further_runs_are_those_across_losses(wakeline, recorded):
    trace = recorded / "perfetto/messaging-lost.pftrace"
    table = parse_csv(trace.with_suffix(".runs.csv").read_text())
    switches = defaultdict(list)
    for row in wakeline.json("dump", trace):
        if row["event"] == "sched_switch":
            switches[row["cpu"]].append((row["time_ns"], row["fields"]["next_pid"]))
    every = [
        {"cpu": cpu, "tid": tid, "in_ns": start, "runtime_ns": end - start, "is_first": not place}
        for cpu, own in switches.items()
        for place, ((start, tid), (end, _)) in enumerate(zip(own, own[1:], strict=False))
        if tid
    ]
    assert totals(run for run in every if not run["is_first"]) == {
        row["tid"]: (row["runs"], row["total_ns"]) for row in table
    }
    losses = wakeline.csv("info", "--losses", trace)
    whole = [
        run for run in every
        if not any(
            loss["cpu"] == run["cpu"] and 0 <= loss["start_ns"] - run["in_ns"] < run["runtime_ns"]
            for loss in losses
        )
    ]
    assert len(whole) < len(every)
    assert totals(row for row in wakeline.csv("tasks", trace) if row["tid"]) == totals(whole)


@pytest.mark.parametrize("name", WITH_PERF)
def test_latency_and_paths_agree_with_perfs_recording(wakeline, name):
    traces = shared(LAB / f"{name}.pftrace"), LAB / f"{name}.data"
    truth = Truth.read(LAB / f"{name}.truth")
    window = limit(truth.begins[0].time, truth.ends[-1].time, 0, 1)
    tids = [begin.tid for begin in truth.begins]
    ours, perfs = ({row["tid"]: row for row in wakeline.csv("latency", t, *window)} for t in traces)
    for tid in tids:
        for column in "pid", "comm", "voluntary_switches", "forced_switches":
            assert ours[tid][column] == perfs[tid][column], (tid, column)
    ours, perfs = (
        sorted(
            (row["tid"], row["start_ns"], row["state"])
            for row in wakeline.csv("latency", "--intervals", trace, *window) if row["tid"] in tids
        )
        for trace in traces
    )
    assert [row[::2] for row in ours] == [row[::2] for row in perfs]
    # Each tracer takes its own time of an event, and an emulated CPU can stall between the two.
    assert median(abs(a[1] - b[1]) for a, b in zip(ours, perfs, strict=True)) < 20 * US
    for tid in tids[-3:]:
        ours, perfs = Counter(), Counter()
        for trace, path in zip(traces, (ours, perfs), strict=True):
            for row in segments(wakeline, trace, tid, *window):
                state = "running" if row["state"] == "interrupted" else row["state"]
                path[row["tid"], state] += row["end_ns"] - row["start_ns"]
        assert (ours - perfs).total() < 0.03 * ours.total(), (tid, ours - perfs, perfs - ours)


def test_an_apps_start_is_explained(wakeline):
    main = 7663
    spans = wakeline.csv("spans", shared(STARTUP))
    (launch,) = [span for span in spans if str(span["span"]).startswith("launching:")]
    (sleep,) = wakeline.csv("spans", "--span", "sleep", STARTUP)
    window = limit(launch["start_ns"], launch["end_ns"], 0, 1)
    first = wakeline.csv("why", "--thread", main, STARTUP, *window)[0]
    assert first["tid"] == sleep["tid"] == main
    assert first["time_ns"] == pytest.approx(sleep["duration_ns"], rel=0.01)
    assert "waiting for work" in wakeline("why", "--thread", main, STARTUP).stdout.splitlines()[0]


def test_a_trace_of_the_gpu_alone(wakeline):
    errors = wakeline("why", shared(ANDROID / "ms-androidGpu.pftrace.zst"), status=1).stderr
    assert "gpu_counter_event" in errors and "linux.ftrace" in errors


def test_a_zipped_trace(wakeline, recorded, tmp_path):
    trace = recorded / "perfetto/tcp.pftrace"
    with zipfile.ZipFile(tmp_path / "report.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(trace, "traces/tcp")
    assert wakeline.csv("tasks", "report.zip") == wakeline.csv("tasks", trace)

"""wakeline spans, cause rules in paths, and why --span."""

import shlex

import pytest

from rules_support import A, B, C, EXAMPLES, PAIR, US, marker, micro, write_trace
from scene import path, segments
from support import seconds

POOL = ("--rules", EXAMPLES / "pool.rules")
POOLS = ["rules/pool-uprobes.data", "rules/pool-markers.dat"]
MS = 10**6


def spans(wakeline, trace, *options):
    return [
        (row["span"], row["tid"], micro(row["start_ns"]), micro(row["end_ns"]))
        for row in wakeline.csv("spans", trace, *options)
    ]


def requests(folder, durations):
    events = []
    for number, duration in enumerate(durations, 1):
        events += [(number * 1000, A, f"send: id={number}")]
        events += [(number * 1000 + duration, B, f"recv: id={number}")]
    return write_trace(folder, *events), "--rule", f"span request: {PAIR}"


def test_percentiles(wakeline, tmp_path):
    arguments = requests(tmp_path, [(number * 37) % 200 + 1 for number in range(200)])
    (row,) = wakeline.csv("spans", *arguments, "--summary")
    names = ("total", "mean", "min", "p50", "p90", "p99", "max")
    assert row["count"] == 200
    assert [row[f"{name}_ns"] / US for name in names] == [20100, 100.5, 1, 100, 180, 198, 200]
    slowest = wakeline("spans", *arguments).stdout.split("The slowest:")[1]
    assert [line.split()[6] for line in slowest.splitlines()[2:7]] == [
        f"{duration}.0" for duration in range(200, 195, -1)
    ]
    suggested = shlex.split(slowest.split("To explain the slowest:")[1])[1:]
    assert "slowest of 200" in wakeline(*suggested).stdout


@pytest.mark.parametrize("switches", [True, False])
def test_markers_nest_in_each_thread(wakeline, tmp_path, switches):
    trace = write_trace(
        tmp_path,
        (1, B, "E|11"),
        (2, A, "B|11|frame"),
        (3, B, "B|11|load, then decode"),
        (4, A, "B|11|draw"),
        (5, A, "C|11|counter|3"),
        (6, A, "E"),
        (7, B, "E|11|load, then decode"),
        (8, A, "E|11"),
        (9, A, "B|11|frame"),
        switches=switches,
    )
    expected = [("frame", A, 2, 8), ("load, then decode", B, 3, 7), ("draw", A, 4, 6)]
    assert spans(wakeline, trace) == expected
    assert "2 of the span markers cannot be paired" in wakeline("spans", trace).stderr
    assert spans(wakeline, trace, "--span", "draw") == expected[2:]
    assert spans(wakeline, trace, "--limit-to-tasks", B) == expected[1:2]
    assert spans(wakeline, trace, "--time-limit", "100.000003:") == expected[1:]
    assert "did you mean 'draw'?" in wakeline("spans", trace, "--span", "darw", status=1).stderr


def test_asynchronous_markers_pair_by_process_name_and_cookie(wakeline, tmp_path):
    trace = write_trace(
        tmp_path,
        (1, A, "S|11|fetch|1"),
        (2, A, "S|11|fetch|2"),
        (3, A, "S|11|launch|1"),
        (4, C, "F|13|fetch|1"),
        (5, B, "F|11|fetch|2"),
        (6, A, "F|11|fetch|1"),
        (7, A, "F|11|launch|1"),
        (8, A, "S|11|fetch|1"),
    )
    assert spans(wakeline, trace) == [("fetch", A, 1, 6), ("fetch", A, 2, 5), ("launch", A, 3, 7)]
    assert [row["end_tid"] for row in wakeline.csv("spans", trace)] == [A, B, A]
    assert "2 of the span markers cannot be paired" in wakeline("spans", trace).stderr


def test_a_cookie_is_used_again_after_its_end_was_lost(wakeline, tmp_path):
    events = [(1, A, "S|11|x|1"), "CPU:0 [LOST 2 EVENTS]\n", (50, A, "C|11|n|1")]
    trace = write_trace(tmp_path, *events, (60, A, "S|11|x|1"), (61, A, "F|11|x|1"))
    assert spans(wakeline, trace) == [("x", A, 60, 61)]


@pytest.mark.parametrize("begin, end", [("B|11|call", "E|11"), ("send: id=1", "recv: id=1")])
def test_no_span_crosses_a_loss(wakeline, tmp_path, begin, end):
    events = [(1, A, begin), "CPU:0 [LOST 2 EVENTS]\n", (50, A, end), (60, A, begin), (61, A, end)]
    trace = write_trace(tmp_path, *events, (70, B, "send: id=2"), (70, B, "recv: id=3"))
    assert spans(wakeline, trace, "--rule", f"span call: {PAIR}") == [("call", A, 60, 61)]


def test_a_trace_with_no_spans(wakeline, recorded):
    result = wakeline("spans", recorded / "perf/chain-full.data", status=1)
    assert "no rule defines a span" in result.stderr


@pytest.mark.parametrize("trace", POOLS)
def test_the_pools_requests(wakeline, recorded, truth, trace):
    rows = wakeline.csv("spans", recorded / trace, *POOL, "--span", "request")
    submitted = truth(trace).marked("submit")
    done = {mark.a: mark for mark in truth(trace).marked("done")}
    assert [(row["key"], row["tid"], row["end_tid"]) for row in rows] == [
        (mark.a, mark.tid, done[mark.a].tid) for mark in submitted
    ]
    # Each mark is made just after its event.
    assert all(0 < done[row["key"]].time - row["end_ns"] < 30 * MS for row in rows)
    slowest = sorted(rows, key=lambda row: row["duration_ns"])[-3:]
    assert {row["key"] for row in slowest} == {50, 150, 250}


def test_a_path_follows_a_polled_queue(wakeline, tmp_path):
    trace = write_trace(
        tmp_path,
        (10, A, "send: id=1"),
        (30, B, "recv: id=1"),
        (40, B, "send: id=2"),
        (45, C, "recv: id=2"),
        (60, C, "end"),
    )
    cause = ("--rule", f"cause inbox: {PAIR}")
    assert path(wakeline, trace, C, 1, 60, *cause, columns=("tid", "state", "detail")) == [
        (1, 10, A, "running", ""),
        (10, 30, B, "queued", "inbox"),
        (30, 40, B, "running", ""),
        (40, 45, C, "queued", "inbox"),
        (45, 60, C, "running", ""),
    ]
    assert path(wakeline, trace, B, 20, 30, *cause) == [(20, 30, B, "queued")]
    assert path(wakeline, trace, C, 1, 60, "--rule", PAIR) == [(1, 60, C, "running")]


def test_causes_in_a_circle(wakeline, tmp_path):
    events = [(A, "send: id=1"), (B, "recv: id=1"), (B, "send: id=2"), (A, "recv: id=2")]
    trace = write_trace(tmp_path, *[(5, *event) for event in events], (9, A, "end"))
    assert path(wakeline, trace, A, 1, 9, "--rule", f"cause: {PAIR}") == [(1, 9, A, "running")]


def test_an_interrupted_thread_is_no_sender(wakeline, tmp_path):
    send = marker(10, A, "send: id=1", flags="d.h1.")
    trace = write_trace(tmp_path, send, (30, B, "recv: id=1"))
    assert path(wakeline, trace, B, 1, 30, "--rule", f"cause: {PAIR}") == [
        (1, 10, B, "running"),
        (10, 30, B, "queued"),
    ]


@pytest.mark.parametrize("trace", POOLS)
def test_a_workers_path_leads_to_the_client(wakeline, recorded, truth, trace):
    edge = wakeline.csv("graph", recorded / trace, *POOL, "--layer", "queue")[20]
    worker = truth(trace).marked("take")[20].tid
    window = ("--time-limit", f"{seconds(edge['from_ns'] - MS)}:{seconds(edge['to_ns'])}")
    *before, last = segments(wakeline, recorded / trace, worker, *POOL, *window)
    assert (last["start_ns"], last["tid"], last["state"]) == (edge["from_ns"], worker, "queued")
    assert {row["comm"] for row in before} == {"pool-client"}


@pytest.mark.parametrize(
    "trace, options",
    [(trace, ("--span", "request", *POOL)) for trace in POOLS] + [(POOLS[1], ("--span", "handle"))],
)
def test_the_planted_cause_is_named(wakeline, recorded, truth, trace, options):
    store, stall = truth(trace).tid("pool-store"), truth(trace).params["stall_ms"] * MS
    first = wakeline.csv("why", recorded / trace, *options)[0]
    assert (first["tid"], first["state"], first["typical_ns"]) == (store, "timer", 0)
    assert stall * 0.99 < first["extra_ns"] < stall * 1.1
    verdict = wakeline("why", recorded / trace, *options).stdout
    assert "The 3 slowest of 300" in verdict
    assert f"is pool-store ({store}) sleeping on a timer" in verdict


@pytest.mark.parametrize(
    "slowest, slow, typical",
    [("1", 900, 10), ("2", 700, 10), ("2.5%", (900 + 500 + 14) / 3, 10), ("999", 24, None)],
)
def test_slowest_against_typical(wakeline, tmp_path, slowest, slow, typical):
    arguments = requests(tmp_path, [10] * 93 + [14] * 5 + [900, 500])
    options = ("--rule", f"cause: {PAIR}", "--span", "request", "--slowest", slowest)
    (row,) = wakeline.csv("why", *arguments, *options)
    assert (row["tid"], row["state"], row["share_pct"]) == (B, "queued", 100)
    assert (row["slow_ns"], row["typical_ns"]) == (round(slow * US), typical and typical * US)


@pytest.mark.parametrize(
    "options",
    [
        "--slowest 3",
        "--span x --slowest 0",
        "--span x --slowest 101%",
        "--span x --thread 1",
        "--span x --segments",
        "--rule a.match(b)",
    ],
)
def test_wrong_usage(wakeline, options):
    wakeline("why", *options.split(), status=2)

"""The viewer's queries, against scripted traces and the command-line reports."""

import random
from collections import Counter

import pytest
from scene import MS, US, ZERO, A, B, C, Scene, segments
from script import Script
from support import ROOT, seconds
from view_support import (
    EXACT, PATH_STATES, RUNNABLE, RUNNING, SLEEPING, embedded, groups, serving,
)

CHAIN = "perf/chain-full.data"
ROUNDS, PERIOD, LATE_ROUND, LATE = 3000, 100 * US, 1777, 60 * US


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """B never sleeps, and wakes A in each period. Returns the trace and A's intervals."""
    script, chance, intervals = Script({A: "A", B: "B"}), random.Random(1), []
    script.switch(ZERO, 1, B)
    for number in range(ROUNDS):
        woken = (number + 1) * PERIOD
        runs = woken + (LATE if number == LATE_ROUND else chance.randrange(900, 1000))
        sleeps = runs + chance.randrange(20 * US, 30 * US)
        script.waking(ZERO + woken, 1, A, 0)
        script.switch(ZERO + runs, 0, A)
        script.switch(ZERO + sleeps, 0, 0, "S")
        intervals += [(woken, runs, RUNNABLE), (runs, sleeps, RUNNING)]
        intervals.append((sleeps, woken + PERIOD, SLEEPING))
    script.switch(ZERO + intervals[-1][1], 1, 0, "S")
    return script.write(tmp_path_factory.mktemp("busy") / "busy.data"), intervals


def windows(count, longest):
    chance = random.Random(2)
    for _ in range(count):
        span = int(longest ** chance.uniform(0.4, 1))
        start = PERIOD + chance.randrange(max(ROUNDS * PERIOD - span, 1))
        yield start, start + span


def test_close_up_bars_are_the_scripted_intervals(wakeline, busy):
    trace, intervals = busy
    with serving(wakeline, trace) as viewer:
        assert viewer.origin == ZERO
        for start, end in windows(20, 5 * MS):
            inside = [(a, b, state, EXACT) for a, b, state in intervals if a < end and b > start]
            assert viewer.bars(viewer.row(tid=A), 8192, start=start, end=end) == (inside, [])
        stays, _ = viewer.bars(viewer.row(cpu=0), 8192, start=5 * PERIOD, end=6 * PERIOD)
        assert stays[1] == (*intervals[13][:2], viewer.row(tid=A), EXACT)
        assert [stay[2] for stay in stays] == [0, viewer.row(tid=A), 0]


@pytest.mark.parametrize("width", [2, 7, 100, 1000])
def test_merged_bars_follow_the_pixels_and_keep_a_rare_delay(wakeline, busy, width):
    trace, intervals = busy
    with serving(wakeline, trace) as viewer:
        view = {"start": PERIOD, "end": intervals[-1][1]}
        bars, delays = viewer.bars(viewer.row(tid=A), width, **view)
    assert len(bars) <= width + 2
    assert [bar[0] for bar in bars] + [view["end"]] == [PERIOD] + [bar[1] for bar in bars]
    for start, end, state, share in bars:
        time = Counter()
        for a, b, scripted in intervals[(start // PERIOD - 1) * 3:end // PERIOD * 3]:
            time[scripted] += max(min(b, end) - max(a, start), 0)
        assert state == time.most_common(1)[0][0]
        if share != EXACT and end - start < 2 * (view["end"] - PERIOD) / width:
            assert share - 10 < 100 * time[RUNNING] / (end - start) <= share
    assert delays == [intervals[3 * LATE_ROUND][:2]]


def test_the_overview_adds_up(wakeline, busy):
    trace, _ = busy
    with serving(wakeline, trace) as viewer:
        overview = viewer("overview", width=8)
    assert overview["running"] == pytest.approx([1.25] * 8, abs=0.01)
    lengths = [end - start for start, end, _ in overview["delays"]]
    assert [length == LATE for length in lengths] == [i == 4 for i in range(8)]


def test_many_arrows_are_bundled_and_none_is_lost(wakeline, busy):
    trace, _ = busy
    with serving(wakeline, trace) as viewer:
        a, b = viewer.row(tid=A), viewer.row(tid=B)
        for start, end in windows(30, ROUNDS * PERIOD):
            times = [n * PERIOD for n in range(1, ROUNDS + 1) if start <= n * PERIOD <= end]
            query = dict(start=start, end=end, width=200, layers="wakeup", rows=a)
            (layer,) = viewer("arrows", **query)["layers"]
            arrows = groups(layer["arrows"], 5)
            assert sum(arrow[4] for arrow in arrows) == layer["total"] == len(times)
            assert len(arrows) == len(times) if len(times) <= 50 else 25 <= len(arrows) <= 50
            assert {arrow[:4] for arrow in arrows} <= {(b, time, a, time) for time in times}
        assert viewer("arrows", **query | viewer.whole, both=1)["layers"][0]["total"] == 0


def object_name(row):
    if row["kind"] in ("thread", "idle"):
        return f"task:{row.get('selector', 0)}"
    if row["kind"] == "cpu":
        return f"cpu:{row['cpu']}"
    return {"interrupt": "irq:", "device": "device:", "object": ""}[row["kind"]] + row["name"]


def edges_of(viewer, layer):
    query = dict(width=1, layers=layer, rows=list(viewer.rows), limit=10000, **viewer.whole)
    name = {id: object_name(row) for id, row in viewer.rows.items()}
    return Counter(
        (name[a], viewer.origin + sent, name[b], viewer.origin + came)
        for a, sent, b, came, _ in groups(viewer("arrows", **query)["layers"][0]["arrows"], 5)
    )


def listed_edges(wakeline, *args):
    rows = wakeline.csv("graph", *args)
    return Counter((row["from"], row["from_ns"], row["to"], row["to_ns"]) for row in rows)


@pytest.mark.parametrize(
    "trace, rules, expected",
    [
        ("perf/disk-full.data", [], {"switch", "wakeup", "fork", "migration", "irq", "block"}),
        ("perf/tcp-full.data", [], {"net"}),
        ("rules/lock-futex.data", ["--rules", ROOT / "examples/rules/futex.rules"], {"wakeup"}),
        ("rules/pool-markers.dat", [], {"markers"}),
    ],
)
def test_each_layer_has_the_edges_of_graph(wakeline, recorded, trace, rules, expected):
    # The second viewer reads the cache, where a graph's texts have other numbers.
    for _ in range(2):
        with serving(wakeline, recorded / trace, *rules, "--cache", "always") as viewer:
            layers = [layer for layer in viewer.trace["layers"] if 0 < layer["count"] <= 10000]
            assert expected <= {layer["name"] for layer in layers}
            assert not rules or any(layer["kind"] != "kernel" for layer in layers)
            for layer in layers:
                edges = listed_edges(wakeline, recorded / trace, *rules, "--layer", layer["name"])
                assert edges_of(viewer, layer["name"]) == edges
                assert layer["count"] == edges.total()


def test_too_many_pairs_are_counted_as_omitted(wakeline, recorded):
    pairs = wakeline.csv("graph", recorded / CHAIN, "--layer", "switch", "--by", "thread")
    with serving(wakeline, recorded / CHAIN) as viewer:
        query = dict(width=12, layers="switch", rows=list(viewer.rows), **viewer.whole)
        (layer,) = viewer("arrows", **query)["layers"]
    assert sorted(layer["arrows"][4::5], reverse=True) == [pair["count"] for pair in pairs[:3]]
    assert layer["omitted"] == sum(pair["count"] for pair in pairs[3:])


def test_linked_rows_and_their_order(wakeline, tmp_path):
    scene = Scene()
    for tid in A, B, C:
        scene.run(0, tid)
    for time, sleeper in (10, A), (20, B), (30, A):
        scene.sleep(time, sleeper)
        scene.wake_up(time + 5, sleeper, by=C)
    with serving(wakeline, scene.save(tmp_path)) as viewer:
        def linked(**query):
            rows = viewer("linked", layers="wakeup", **query)["rows"]
            return [viewer.rows[row]["tid"] for row in rows]

        assert sorted(linked(start=20 * US, end=30 * US)) == [B, C]
        assert linked(start=0, end=10 * US) == []
        assert linked(order=1, **viewer.whole) in ([A, C, B], [B, C, A])


def test_interval_names_the_waker_and_who_held_the_cpu(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(1, B)
    scene.sleep(10, A)
    scene.run(11, C, cpu=0)
    scene.waking(20, 1, A, 0)
    scene.run(50, A)
    scene.sleep(60, A)
    with serving(wakeline, scene.save(tmp_path)) as viewer:
        a, b, c = (viewer.row(tid=tid) for tid in (A, B, C))
        asleep, queued, running = (
            viewer("interval", row=a, time=time * US)["interval"] for time in (10, 49, 50)
        )
        assert viewer("interval", row=viewer.row(cpu=0), time=55 * US)["interval"] == running
        assert viewer("interval", row=a, time=-1) == {"interval": None}
        assert queued["cpu"] == viewer.row(cpu=0)
    assert [(i["state"], i["start"] // US, i["end"] // US) for i in (asleep, queued, running)] == [
        ("sleeping", 10, 20), ("runnable", 20, 50), ("running", 50, 60),
    ]
    waker = {"kind": "thread", "thread": b, "time": 20 * US, "detail": None}
    assert asleep["waker"] == queued["waker"] == running["waker"] == waker
    assert asleep["cause"] == "waiting for B (12)"
    assert queued["cause"] == "CPU 0 was held by C (13)"
    assert queued["holder"] == {"thread": c, "title": "C (13)", "held": 30 * US, "time": 20 * US}


def test_stacks_of_a_wait_and_of_its_waker(wakeline, recorded):
    """By its source, chain-A reads a pipe that chain-B writes."""
    trace = recorded / "stacks/chain.data"
    symbols = "--kallsyms", recorded / "stacks/chain.kallsyms"
    with serving(wakeline, trace, *symbols) as viewer:
        row = viewer.row(name="chain-A")
        sleeps = [bar for bar in viewer.bars(row, 8192)[0] if bar[2] == SLEEPING]
        start, end, *_ = sleeps[len(sleeps) // 2]
        stack = viewer("stack", row=row, time=(start + end) // 2)
        assert "pipe_read" in stack["frames"] and "pipe_write" in stack["waker"]["frames"]
        expected = wakeline("why", trace, *symbols, "--thread", "chain-A").stdout
        assert viewer.fetch("report", name="why", thread="chain-A", format="text") == expected
    with serving(wakeline, recorded / CHAIN) as viewer:
        for row in viewer.row(name="chain-A"), viewer.row(cpu=0), 0:
            assert viewer("stack", row=row, time=200 * MS)["frames"] == []


def test_a_loss_is_a_lost_stretch_and_one_warning(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(10, B, cpu=0)
    scene.lost(40, 0, 5)
    scene.run(40, A)
    scene.sleep(50, A)
    with serving(wakeline, scene.save(tmp_path)) as viewer:
        ((start, end),) = viewer.trace["lost"]
        assert (start // US, end // US) == (10, 40)
        gap = viewer.bars(viewer.row(cpu=0), 100)[0][1]
        assert (gap[0] // US, gap[1] // US, *gap[2:]) == (10, 40, -1, EXACT)
        assert "lost" in viewer.trace["notes"][0]
    assert viewer.errors.count("warning") == 1


@pytest.mark.parametrize("trace", ["perf/messaging-lost.data", "ftrace/messaging-lost.dat"])
def test_lost_stretches_are_those_of_info(wakeline, recorded, trace):
    joined = []
    for loss in wakeline.csv("info", "--losses", recorded / trace):
        start, end = int(loss["start_ns"]), int(loss["end_ns"])
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    # With nothing cached, with both parts, and with the graph alone.
    for removes_summary in False, True, False:
        with serving(wakeline, recorded / trace, "--cache", "always") as viewer:
            lost = viewer.trace["lost"]
            assert [[viewer.origin + time for time in ends] for ends in lost] == joined != []
        if removes_summary:
            (summary,) = wakeline.cache.glob("*/*-view.graph")
            summary.unlink()


def test_a_missing_switch_is_a_lost_stretch(wakeline, tmp_path):
    script = Script({A: "A", B: "B", C: "C"})
    script.switch(ZERO, 0, A)
    script.switch(ZERO + MS, 0, B)
    script.running[0] = C
    script.switch(ZERO + 2 * MS, 0, A)
    script.switch(ZERO + 3 * MS, 0, 0, "S")
    with serving(wakeline, script.write(tmp_path / "gap.data")) as viewer:
        assert (MS, 2 * MS, -1, EXACT) in viewer.bars(viewer.row(cpu=0), 100)[0]
        assert viewer.trace["lost"] == [[MS, 2 * MS]]


def test_a_folded_host_or_process_shows_its_share_of_the_cpus(wakeline, busy, recorded):
    trace, intervals = busy
    with serving(wakeline, trace) as viewer:
        host = viewer.row(cpu=1)
        start, end, _ = intervals[13]
        (close,) = viewer("groups", rows=host, start=start - 100, end=start + 32_668,
                          width=8192)["rows"]
        assert [bar[3] for bar in groups(close["bars"], 4)][:2] == [50, 100]
        assert close["bars"][4] == start and abs(close["bars"][5] - end) < 4
        # B always runs, and A for a quarter of the time: 62.5% of two CPUs, rounded up.
        (far,) = viewer("groups", rows=host, start=0, end=ROUNDS * PERIOD, width=10)["rows"]
        assert far["bars"] == [0, ROUNDS * PERIOD, RUNNING, 70]
    with serving(wakeline, recorded / CHAIN) as viewer:
        given = viewer.rows[viewer.row(name="chain-A")]
        threads = [row for row in viewer.rows.values() if row.get("pid") == given["pid"]]
        (whole,) = viewer("groups", rows=given["id"], width=1, **viewer.whole)["rows"]
        used = sum(row["running"] for row in threads) / viewer.trace["duration"]
        assert len(threads) > 4 and 0 <= whole["bars"][3] - 100 * used / 4 < 10


def test_layers_count_within_the_time_limit(wakeline, busy, tmp_path):
    limit = ["--time-limit", "+0.01005:+0.02005"]
    with serving(wakeline, busy[0], *limit) as viewer:
        (served,) = (layer for layer in viewer.trace["layers"] if layer["name"] == "wakeup")
    wakeline("view", "--html", "page.html", busy[0], *limit)
    assert (served["count"], served["total"]) == (100, ROUNDS)
    page = embedded((tmp_path / "page.html").read_text())
    assert served | {"total": 100} in page["trace"]["layers"]


def test_a_long_table_is_sorted_before_it_is_cut(wakeline, busy):
    with serving(wakeline, busy[0]) as viewer:
        def table(**how):
            reply = viewer("report", name="why", thread=A, segments=1, top=0, **how)
            return reply["parts"][0]["table"]

        def sorted_by(name, **how):
            place = [column["name"] for column in table()["columns"]].index(name)
            return [row[place] for row in table(table=0, column=place, **how)["rows"]]

        every = wakeline.csv("why", busy[0], "--thread", A, "--segments", "--top", 0)
        starts = sorted(int(row["start_ns"]) - ZERO for row in every)
        assert len(starts) > 5000
        assert sorted_by("start_ns") == starts[:5000]
        assert sorted_by("start_ns", falling=1) == starts[::-1][:5000]
        states = sorted((row["state"] for row in every), reverse=True)
        assert sorted_by("state", falling=1) == states[:5000]


def test_a_trace_without_tracks_is_not_read_for_them(wakeline, busy, tmp_path):
    trace = tmp_path / "copy.data"
    trace.write_bytes(busy[0].read_bytes())
    with serving(wakeline, trace) as viewer:
        trace.unlink()
        assert viewer("tracks") == {"tracks": []}


def path_segments(path, rows, origin):
    return sorted(
        (origin + start, origin + end, rows[row["id"]]["tid"], PATH_STATES[state])
        for row in path["rows"]
        for start, end, state, _ in groups(row["bars"], 4)
    )


def listed_segments(*args):
    return [(s["start_ns"], s["end_ns"], s["tid"], s["state"]) for s in segments(*args)]


def test_path_is_that_of_why(wakeline, recorded, truth):
    tid = truth(CHAIN).tid("chain-A")
    with serving(wakeline, recorded / CHAIN, "--thread", "chain-A") as viewer:
        thread = viewer.row(tid=tid)
        assert viewer.trace["thread"] == thread
        limit = f"{seconds(viewer.origin + 100 * MS)}:{seconds(viewer.origin + 200 * MS)}"
        for choice, options in [
            ({}, []),
            ({"walk": "last"}, ["--walk", "last"]),
            ({"path_start": 100 * MS, "path_end": 200 * MS}, ["--time-limit", limit]),
        ] * 2:
            listed = listed_segments(wakeline, recorded / CHAIN, tid, *options)
            path = viewer("path", thread=thread, width=8192, **viewer.whole, **choice)
            times = Counter()
            for start, end, charged, _ in listed:
                times[viewer.row(tid=charged)] += end - start
            assert [(row["id"], row["time"]) for row in path["threads"]] == times.most_common()
            found = path_segments(path, viewer.rows, viewer.origin)
            assert {s for s in listed if s[1] - s[0] > 50 * US} <= set(found)
            changes = {(b[0] - viewer.origin, viewer.row(tid=a[2]), viewer.row(tid=b[2]))
                       for a, b in zip(listed, listed[1:]) if a[2] != b[2]}
            assert path["hops"] and set(groups(path["hops"], 3)) <= changes


def test_a_long_path_follows_the_pixels(wakeline, busy):
    with serving(wakeline, busy[0]) as viewer:
        path = viewer("path", thread=viewer.row(tid=A), width=50, **viewer.whole)
    assert sum(row["time"] for row in path["threads"]) == path["end"] - path["start"]
    assert len(path["rows"]) == 2
    assert all(len(row["bars"]) <= 4 * 52 for row in path["rows"]) and len(path["hops"]) <= 3 * 13


def test_frequency_track_keeps_a_brief_dip(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    megahertz = [800 if time == 777 else 2000 + time % 2 for time in range(1, 1000)]
    for time, value in enumerate(megahertz, 1):
        scene.tracepoint(time, 0, "cpu_frequency", state=value * 1000, cpu_id=0)
    scene.sleep(1000, A)
    with serving(wakeline, scene.save(tmp_path)) as viewer:
        (track,) = viewer("tracks")["tracks"]
        assert (track["row"], track["unit"]) == (viewer.row(cpu=0), "MHz")
        assert (track["min"], track["max"]) == (800, 2001)

        def values(width):
            reply = viewer("track", tracks=track["id"], width=width, **viewer.whole)
            return groups(reply["tracks"][0]["values"], 4)

        assert values(2000) == [(t * US, (t + 1) * US, v, v) for t, v in enumerate(megahertz, 1)]
        assert len(values(10)) == 10
        for start, end, least, greatest in values(10):
            assert (least, greatest) == (800 if start <= 777 * US < end else 2000, 2001)


def test_counter_tracks_are_those_of_counters(wakeline, recorded):
    trace = recorded / "perf/arm64-chain-switch-counters.data"
    points = [row for row in wakeline.csv("counters", trace) if row["start_ns"]]
    with serving(wakeline, trace) as viewer:
        tracks = [track for track in viewer("tracks")["tracks"] if track["unit"] == "/s"]
        assert tracks
        for track in tracks:
            rates = [
                row["value"] * 1e9 / (row["time_ns"] - row["start_ns"])
                for row in points
                if (row["counter"], row["cpu"]) == (track["name"], viewer.rows[track["row"]]["cpu"])
            ]
            assert (track["min"], track["max"]) == pytest.approx((min(rates), max(rates)))
    with serving(wakeline, recorded / CHAIN) as viewer:
        assert viewer("tracks") == {"tracks": []}


REPORTS = [
    ("why", "text", {"thread": "chain-A"}),
    ("why", "csv", {}),
    ("why", "json", {"thread": "chain-A", "by": "process"}),
    ("tasks", "csv", {"summary-only": 1}),
    ("latency", "text", {"worst": 3}),
    ("graph", "csv", {}),
    ("graph", "dot", {"by": "thread", "layer": "wakeup"}),
    ("graph", "svg", {"thread": "chain-A", "layer": "path,wakeup"}),
]


def test_reports_are_the_commands_own(wakeline, recorded):
    with serving(wakeline, recorded / CHAIN) as viewer:
        limit = f"{seconds(viewer.origin + 50 * MS)}:{seconds(viewer.origin + 250 * MS)}"
        for name, form, options in REPORTS:
            words = [f"--{key}" + f"={value}" * (value != 1) for key, value in options.items()]
            command = [name, recorded / CHAIN, "--format", form, *words]
            query = dict(name=name, format=form, **options)
            assert viewer.fetch("report", **query) == wakeline(*command).stdout
            narrowed = viewer.fetch("report", start=50 * MS, end=250 * MS, **query)
            assert narrowed == wakeline(*command, "--time-limit", limit).stdout


def test_tables_have_the_verdict_and_times_from_the_start(wakeline, recorded, busy):
    verdict = wakeline("why", recorded / CHAIN, "--thread", "chain-A").stdout.splitlines()[0]
    with serving(wakeline, recorded / CHAIN) as viewer:
        assert viewer("report", name="why", thread="chain-A")["parts"][0] == {"text": verdict}
        assert "no thread matches" in viewer("report", name="why", thread="x", status=422)["error"]
    with serving(wakeline, busy[0]) as viewer:
        table = viewer("report", name="why", thread=A, segments=1, top=0)["parts"][0]["table"]
    assert table["cut"] and len(table["rows"]) == 5000
    assert [column["name"] for column in table["columns"][:2]] == ["start_ns", "end_ns"]
    assert list(busy[1][1][:2]) in [row[:2] for row in table["rows"]]


def test_rules_reach_the_reports(wakeline, recorded):
    trace, rules = recorded / "rules/pool-uprobes.data", ROOT / "examples/rules/pool.rules"
    with serving(wakeline, trace, "--rules", rules) as viewer:
        assert "spans" in viewer.trace["reports"]
        for name in "spans", "graph":
            expected = wakeline(name, trace, "--rules", rules, "--format", "csv").stdout
            assert viewer.fetch("report", name=name, format="csv") == expected
        expected = wakeline("why", trace, "--rules", rules, "--span", "request").stdout
        found = viewer("report", name="why", span="request")["parts"][0]["text"]
        assert found == expected.splitlines()[0]
        assert viewer("report", name="why")["parts"] and viewer("report", name="latency")["parts"]


def test_several_hosts(wakeline, recorded):
    traces = recorded / "lttng/two-hosts-server", recorded / "lttng/two-hosts-client"
    with serving(wakeline, *traces) as viewer:
        assert len(viewer.trace["hosts"]) == 2
        cpus = [(row["host"], row["cpu"]) for row in viewer.rows.values() if "cpu" in row]
        assert {(0, 0), (1, 0)} <= set(cpus)
        for host, name in enumerate(viewer.trace["hosts"]):
            threads = [r for r in viewer.rows.values() if r["host"] == host and "running" in r]
            thread = max(threads, key=lambda row: row["running"])["selector"]
            assert thread.startswith(f"{name}/")
            expected = wakeline("why", *traces, "--thread", thread).stdout
            assert viewer.fetch("report", name="why", thread=thread, format="text") == expected
        expected = wakeline("latency", *traces, "--format", "csv").stdout
        assert viewer.fetch("report", name="latency", format="csv") == expected


def test_clocks_that_lie_years_apart_are_refused(wakeline, recorded):
    traces = recorded / "lttng/two-hosts-client", recorded / "perf/tcp-full.data"
    for how in ["--no-open"], ["--html", "page.html"]:
        refused = wakeline("view", *how, *traces, status=1)
        assert "view each trace alone" in refused.stderr and not refused.stdout


def test_standard_input_serves_every_report(wakeline, recorded):
    expected = wakeline("latency", recorded / CHAIN, "--format", "csv").stdout
    with serving(wakeline, "-", input=(recorded / CHAIN).read_bytes()) as viewer:
        for _ in range(2):
            assert viewer.fetch("report", name="latency", format="csv") == expected


def test_saved_graphs(wakeline, recorded):
    wakeline("graph", recorded / CHAIN, "--save", "all.graph")
    wakeline("graph", recorded / CHAIN, "--save", "forks.graph", "--layer", "fork")
    with serving(wakeline, recorded / CHAIN) as fresh, serving(wakeline, "all.graph") as saved:
        query = dict(rows=list(fresh.rows), width=300, **fresh.whole)
        assert saved("bars", **query) == fresh("bars", **query)
        assert saved("tracks") == {"tracks": []}
        assert fresh.trace["reports"] == ["why", "tasks", "latency", "graph"]
        assert saved.trace["reports"] == ["why", "latency", "graph"]
        assert "needs the events" in saved("report", name="tasks", status=422)["error"]
        assert "needs the events" in saved("report", name="latency", worst=1, status=422)["error"]
    with serving(wakeline, "forks.graph") as viewer:
        assert edges_of(viewer, "fork") == listed_edges(wakeline, "forks.graph")
    assert "only arrows" in viewer.errors


def test_a_trace_that_is_replaced_is_not_mixed_in(wakeline, recorded, tmp_path):
    (tmp_path / "perf.data").write_bytes((recorded / CHAIN).read_bytes())
    with serving(wakeline) as viewer:
        (tmp_path / "perf.data").write_bytes((recorded / "perf/lock-full.data").read_bytes())
        assert "has changed" in viewer("report", name="latency", status=422)["error"]


def test_the_summary_is_the_same_for_any_number_of_jobs(wakeline, recorded):
    def look(jobs):
        trace = recorded / "perf/messaging-lost.data"
        with serving(wakeline, trace, "--cache", "never", "--jobs", jobs) as viewer:
            bars = viewer("bars", rows=list(viewer.rows), width=300, **viewer.whole)
            return viewer.trace, viewer("overview", width=2000), bars

    assert look("1") == look("7")


def test_the_cached_summary_is_used_and_disposable(wakeline, busy):
    def look():
        with serving(wakeline, busy[0], "--cache", "always") as viewer:
            return viewer("bars", rows=list(viewer.rows), width=5000, **viewer.whole)

    first = look()
    (entry,) = (row for row in wakeline.csv("cache") if row["layer"] == "view")
    assert (entry["state"], entry["trace"]) == ("current", str(busy[0]))
    (summary,) = wakeline.cache.glob("*/*-view.graph")
    whole, inode = summary.read_bytes(), summary.stat().st_ino
    assert look() == first and summary.stat().st_ino == inode
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for damaged in flipped, whole[:-8], whole[:20], b"":
        summary.write_bytes(damaged)
        assert look() == first
        assert summary.read_bytes() != damaged
    wakeline("cache", "--clear")
    assert not summary.exists()


def test_page_embeds_intervals_arrows_and_the_path(wakeline, busy, tmp_path):
    trace, intervals = busy
    limit = "--time-limit", "+0.01:+0.02"
    wakeline("view", trace, "--html", "page.html", "--thread", "A", *limit)
    data = embedded((tmp_path / "page.html").read_text())
    rows = {row["id"]: row for row in data["trace"]["rows"]}
    (bars,) = (row["bars"] for row in data["bars"]["rows"] if rows[row["id"]].get("tid") == A)
    assert groups(bars, 4) == [(*i, EXACT) for i in intervals if 10 * MS <= i[0] < 20 * MS]
    (wakeups,) = (layer for layer in data["arrows"]["layers"] if layer["name"] == "wakeup")
    assert wakeups["arrows"][1::5] == list(range(10 * MS, 20 * MS + 1, PERIOD))
    assert path_segments(data["path"], rows, ZERO) == listed_segments(wakeline, trace, A, *limit)
    verdict = wakeline("why", trace, "--thread", "A", *limit).stdout.splitlines()[0]
    assert data["why"]["parts"][0]["text"] == verdict
    assert data["command"].startswith(f"wakeline view {trace} ")


def test_page_keeps_names_as_text_and_leaves_out_filtered_tasks(wakeline, tmp_path):
    names = {A: "</script><b>", B: "<!--<script>", C: "private"}
    scene = Scene(names)
    for tid in names:
        scene.run(0, tid)
        scene.sleep(5, tid)
    wakeline("view", scene.save(tmp_path), "--html", "page.html", "--filter-tasks", "private")
    page = (tmp_path / "page.html").read_text()
    assert not any(name in page for name in (names[A], names[B], '"private"', 'src="', '"app.css'))
    threads = (row for row in embedded(page)["trace"]["rows"] if row["kind"] == "thread")
    assert {row["name"] for row in threads} == {names[A], names[B]}
    assert embedded(page)["trace"]["filters"] == "--filter-tasks ..."


def test_page_past_its_limit_is_refused(wakeline, tmp_path):
    line = (
        "t-{0} [000] d..2. {2}: sched_switch: prev_comm=t prev_pid={0} prev_prio=120 "
        "prev_state=R ==> next_comm=t next_pid={1} next_prio=120\n"
    )
    with open(tmp_path / "long.txt", "w") as text:
        text.writelines(line.format(1 + n % 2, 2 - n % 2, f"{n}.000001") for n in range(160_000))
    refused = wakeline("view", "long.txt", "--html", "page.html", status=1)
    assert "20 MB" in refused.stderr and "--time-limit" in refused.stderr
    assert not (tmp_path / "page.html").exists()
    wakeline("view", "long.txt", "--html", "page.html", "--time-limit", "+0:+100")
    assert "replace an input" in wakeline("view", "long.txt", "--html", "long.txt", status=2).stderr

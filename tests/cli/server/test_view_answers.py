"""What the viewer adds to `why`: worst instances, the rows of queues, and the scatter of spans."""

import csv
import json
import re

import pytest
from scene import A, B, C, Scene
from tcp_scene import CLIENT, SERVER, Connection, TcpScene
from view_support import EXACT, embedded, groups, serving

STORE = "requests/chain-back.data"
SECOND = 10**9


def subjects(viewer):
    parts = viewer("report", name="why")["parts"]
    return [part["subject"] for part in parts if "subject" in part]


def limit(viewer, start, end):
    ends = (divmod(viewer.origin + time, SECOND) for time in (start, end))
    return "--time-limit", ":".join(f"{whole}.{part:09}" for whole, part in ends)


@pytest.mark.parametrize("name", [
    "plants/dump.data", "plants/mixer.data", "plants/redis-c.data", "plants/solver-b.data",
    "plants/solver-c.data", "requests/postgres.data", "perf/chain-full.data", STORE,
])
def test_the_path_of_a_worst_instance_shows_its_finding(wakeline, recorded, name):
    trace = recorded / name
    findings = wakeline.csv("why", trace, "--top", 5)
    with serving(wakeline, trace) as viewer:
        found = subjects(viewer)
        assert findings and len(found) == len(findings)
        for subject, finding in zip(found, findings):
            worst = subject["worst"]
            assert subject["isSeen"] == (finding["evidence"] == "seen")
            assert (subject["cause"], subject["on"]) == (finding["cause"], finding["on"] or None)
            assert worst["start"] <= worst["focus"][0] < worst["focus"][1] <= worst["end"]
            if finding["longest_ns"]:
                assert worst["end"] - worst["start"] == finding["longest_ns"]
            if finding["longest_ns"] and finding["cause"] != "cpu" and not subject["span"]:
                where = {key: worst[key] for key in ("thread", "start", "end")}
                assert viewer("causes", **where)["causes"] == [
                    {key: subject[key] for key in ("cause", "on", "isSeen")}
                    | {"time": finding["longest_ns"]}
                ]
            path = wakeline.csv(
                "why", trace, "--thread", viewer.rows[worst["thread"]]["selector"],
                *limit(viewer, worst["start"], worst["end"]),
            )
            assert subject["span"] or finding["cause"] in {row["cause"] for row in path}
            is_awaited = not subject["span"] and not finding["on_path_ns"]
            if is_awaited and finding["cause"] in ("work", "sleep"):
                states = ["running"] if finding["cause"] == "work" else ["timer", "interrupt"]
                assert sum(row["share_pct"] for row in path if row["state"] in states) > 50


@pytest.mark.parametrize("name", ["plants/mixer.data", "tutorials/threads.data", STORE])
def test_a_queue_adds_up_to_its_finding_at_any_width(wakeline, recorded, name):
    finding = wakeline.csv("why", recorded / name)[0]
    with serving(wakeline, recorded / name) as viewer:
        queue = next(
            queue for queue in viewer("queues")["queues"]
            if (queue["cause"], queue["on"]) == (finding["cause"], finding["on"])
        )
        assert queue["blocking"] == finding["blocking_ns"]
        assert queue["mostWaiters"] == finding["most_waiters"]
        for width in 1, 7, 8192:
            view = viewer("queue", id=queue["id"], width=width, **viewer.whole)
            depths = groups(view["depths"], 4)
            assert len(depths) <= width
            assert view["waited"] == sum(time for _, _, time, _ in depths) == queue["blocking"]
            assert all(len(row["bars"]) <= 4 * width for row in view["rows"][1:])
        waits = groups(view["rows"][1]["bars"], 4)
        assert sum(end - start for start, end, _, _ in waits) == queue["blocking"]
        viewer.fetch("queue", 400, id=999, width=1, **viewer.whole)


def test_a_port_serves_the_reporter_while_the_store_logs_a_report(wakeline, recorded):
    log = (recorded / STORE).with_suffix(".truth").read_text().splitlines()
    with serving(wakeline, recorded / STORE) as viewer:
        (port,) = (queue for queue in viewer("queues")["queues"] if queue["on"] == "tcp:7000")
        reports = [
            [round(float(time) * SECOND) - viewer.origin for time in line.split()[1:]]
            for line in log if line.startswith("report")
        ]
        served = []
        for start, end in reports:
            middle = (start + end) // 2
            if not 0 < middle < viewer.trace["duration"]:
                continue
            view = viewer("queue", id=port["id"], start=middle, end=middle + 1, width=100)
            holds, waits = (groups(row["bars"], 4) for row in view["rows"])
            assert len(holds) == bool(waits)
            served += [(viewer.rows[holder]["name"], busy) for _, _, holder, busy in holds]
            assert all(viewer.rows[wait[2]]["name"].startswith("app-worker") for wait in waits)
        assert len(served) >= 3 and set(served) == {("reporter", EXACT)}


@pytest.mark.parametrize("requests, has_port", [(10, True), (11_500, False)])
def test_ports_are_left_out_if_their_requests_overlap_too_much(
    wakeline, tmp_path, requests, has_port
):
    """Each request waits for the replies to all before it: 11,500 pass 66 million of them."""
    scene = TcpScene().start([A, B])
    connections = [Connection((20_000 + i, 80)) for i in range(requests)]
    for i, connection in enumerate(connections):
        scene.transmit(10 + i, A, connection, CLIENT, 30, None if i else B)
    for i, connection in enumerate(connections):
        scene.transmit(10 + requests + i, B, connection, SERVER, 7)
    with serving(wakeline, scene.save(tmp_path)) as viewer:
        reply = viewer("queues")
    assert reply["lacksPorts"] != has_port
    assert ("tcp:80" in [queue["on"] for queue in reply["queues"]]) == has_port


@pytest.mark.parametrize("names", [
    ["perf/preempt-full.data"], ["perf/forktree-full.data"], ["perf/messaging-lost.data"],
    ["lttng/two-hosts-client", "lttng/two-hosts-server"],
])
def test_a_saved_graph_has_the_statistics_of_its_trace(wakeline, recorded, names):
    traces = [recorded / name for name in names]
    wakeline("graph", *traces, "--save", "saved.graph")
    lacking = {
        "runnable_while_idle_ns", "interrupt_ns", "switches", "run_queue_mean", "run_queue_max"
    }
    with serving(wakeline, "saved.graph") as viewer:
        third = viewer.trace["duration"] // 3
        for by in "thread", "process", "cpu":
            for start, end in (0, viewer.trace["duration"]), (third, 2 * third):
                shown = viewer.fetch(
                    "report", name="latency", by=by, format="csv", start=start, end=end
                )
                printed = wakeline(
                    "latency", *traces, "--by", by, "--format", "csv", *limit(viewer, start, end)
                ).stdout
                # A graph does not keep when each host's trace began.
                absent = lacking | ({"unknown_ns"} if by == "cpu" and names[1:] else set())
                ours, theirs = (
                    [{key: row[key] for key in row.keys() - absent}
                     for row in csv.DictReader(text.splitlines())]
                    for text in (shown, printed)
                )
                assert ours and ours == theirs


def test_dots_stand_for_every_span_once(wakeline, recorded):
    trace = recorded / "requests/postgres.data"
    with serving(wakeline, trace) as viewer:
        window = {"start": SECOND, "end": 4 * SECOND}
        spans = {
            (row["start_ns"] - viewer.origin, row["duration_ns"]): row["end_tid"]
            for row in wakeline.csv("spans", trace, "--list", *limit(viewer, *window.values()))
        }
        lengths = sorted(length for _, length in spans)
        for columns in 1, 512:
            reply = viewer("scatter", span="tcp:5432", columns=columns, least=lengths[-9], **window)
            dots = groups(reply["dots"], 4)
            assert sum(count for *_, count in dots) == len(spans) and reply["slow"] == 9
            assert max(length for _, length, _, _ in dots) == lengths[-1]
            assert len(dots) <= 48 * (columns + 1)
            for start, length, thread, _ in dots:
                assert viewer.rows[thread]["tid"] == spans[start, length]
        assert viewer("scatter", span="none", columns=1)["dots"] == []
        viewer.fetch("scatter", 400, columns=1)


def test_a_page_that_leaves_tasks_out_has_no_findings_to_name_them(wakeline, recorded, tmp_path):
    page = tmp_path / "page.html"
    wakeline("view", "--html", page, "--limit-to-tasks", "app-worker-*", recorded / STORE)
    assert embedded(page.read_text())["findings"] is None
    assert "queues" not in embedded(page.read_text())
    assert "reporter" not in page.read_text()


def test_a_page_goes_without_its_queues_if_only_they_do_not_fit(wakeline, tmp_path):
    """Three workers take turns at a lock, and each holds it over a sleep of a millisecond."""
    workers = A, B, C
    scene = Scene({tid: f"worker-{tid}" for tid in workers})
    for tid in workers:
        scene.run(0, tid)
        scene.sleep(1, tid)
    for turn in range(1, 50_000):
        holder, waiter = workers[turn % 3], workers[(turn + 1) % 3]
        scene.ring(1000 * turn, holder)
        scene.wake_up(1000 * turn + 1, waiter, by=holder)
        scene.sleep(1000 * turn + 2, holder)
        scene.sleep(1000 * turn + 3, waiter)
    trace = scene.save(tmp_path)

    def saved(seconds):
        wakeline("view", trace, "--html", "page.html", "--time-limit", f"+10:+{10 + seconds:.3f}")
        return embedded((tmp_path / "page.html").read_text())

    def size(data):
        return len(json.dumps(data, separators=",:"))

    one, two = saved(1), saved(2)
    assert one["queues"]["queues"][0]["cause"] == "lock"
    # Half of the queues would fit.
    long = saved(20e6 / (size(two) - size(one) - size(one["queues"]) / 2))
    assert "queues" not in long and long["findings"]


@pytest.mark.parametrize("name", ["perf/make-full.data", "plants/mixer.data"])
def test_advice_on_the_page_names_no_option(wakeline, recorded, name):
    """The page makes a button of each `Next:`."""
    with serving(wakeline, recorded / name) as viewer:
        threads = [row["selector"] for row in viewer.rows.values() if row["kind"] == "thread"]
        queries = [
            dict(name="why"),
            dict(name="why", top=1),
            dict(name="why", gains=1, thread=threads[0]),
            dict(name="latency", top=1),
            *(dict(name="why", thread=thread, top=1) for thread in threads[:12]),
        ]
        reports = [viewer("report", **query) for query in queries]
    said = [part.get("text", "") for report in reports for part in report["parts"]]
    said += [note for report in reports for note in report["notes"]]
    assert any(line.startswith("Not shown: ") for line in said)
    assert not [line for line in said if re.search(r"(^|[ (])--\w", line) and "Next: " not in line]

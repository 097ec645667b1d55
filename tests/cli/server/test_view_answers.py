"""What the viewer adds to `why`: worst instances, the rows of queues, and the scatter of spans."""

import pytest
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
    assert "reporter" not in page.read_text()

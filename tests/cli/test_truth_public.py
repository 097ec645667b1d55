"""`latency` and `why` on other people's traces, against the figures in their EXPECTED.md."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from scene import MS, US, Scene, path, segments


def test_westons_path(wakeline, public):
    rows = segments(wakeline, public / "ctf/tc-bug446190", 338)
    at = next(i for i, row in enumerate(rows) if row["end_ns"] > 1412670963793647239)
    assert (rows[at]["comm"], rows[at]["end_ns"]) == ("weston", 1412670963793673139)
    assert (rows[at + 1]["tid"], rows[at + 1]["comm"]) == (6, "kworker/u16:0")


def test_wget_waits_for_the_disk_and_then_the_network(wakeline, public):
    rows = segments(wakeline, public / "ctf/lab-wget-1", 12243)
    times = Counter()
    for row in rows:
        times[row["state"]] += row["end_ns"] - row["start_ns"]
    assert times["disk"] == pytest.approx(46 * MS, abs=MS)
    assert times["network"] == pytest.approx(185 * MS, abs=MS)
    long = [row["state"] for row in rows if row["end_ns"] - row["start_ns"] > 5 * MS]
    assert long == sorted(long) and set(long) == {"disk", "network"}


def stub(public, folder, name):
    """One of Trace Compass's event lists as perf would record it, a microsecond to its unit."""
    scene = Scene({})
    for event in ElementTree.parse(public / f"ctf/tc-graph-stubs/{name}.xml").iter("event"):
        time, fields = int(event.get("timestamp")), {f.get("name"): f.get("value") for f in event}
        numbers = {k: int(v) for k, v in fields.items() if re.fullmatch(r"-?\d+", v)}
        match event.get("name"):
            case "sched_switch":
                for side in ("prev", "next"):
                    scene.comms[numbers[f"{side}_tid"]] = fields[f"{side}_comm"]
                scene.running[0] = numbers["prev_tid"]
                scene.switch(time, 0, numbers["next_tid"], numbers["prev_state"])
            case "sched_wakeup":
                scene.comms[numbers["tid"]] = fields["comm"]
                scene.wakeup(time, 0, numbers["tid"])
            case "irq_handler_entry":
                scene.irq_entry(time, 0, numbers["irq"], fields["name"])
            case "irq_handler_exit":
                scene.irq_exit(time, 0, numbers["irq"])
            case "softirq_entry" | "softirq_exit" as edge:
                getattr(scene, edge)(time, 0, numbers["vec"])
            case "packet_sent":
                scene.net_send(time, 0, numbers["msgid"])
            case "packet_received":
                scene.net_receive(time, 0, numbers["msgid"])
    return scene.save(folder, kernel="4.4")


CLIENT = [(10, 15, 200, "running"), (15, 70, 200, "network"), (70, 75, 200, "runnable")]


@pytest.mark.parametrize(
    "name, tid, expected",
    [
        ("sched_only", 1, [(10, 20, 1, "runnable"), (20, 30, 1, "running"),
                           (30, 40, 1, "runnable")]),
        ("sched_only", 2, [(10, 20, 2, "running"), (20, 30, 2, "blocked"), (30, 40, 2, "running")]),
        ("simple_network_client", 200, [*CLIENT, (75, 95, 200, "running")]),
        ("simple_network_client", 202, [(7, 10, 200, "unknown"), *CLIENT, (75, 90, 200, "running"),
                                        (90, 95, 202, "runnable")]),
        ("simple_network_server", 100, [(5, 35, 100, "network"), (35, 40, 100, "runnable"),
                                        (40, 55, 100, "running")]),
        ("network_exchange_wifi", 200, CLIENT),
    ],
)
def test_trace_compass_stubs(wakeline, public, tmp_path, name, tid, expected):
    trace = stub(public, tmp_path, name)
    assert path(wakeline, trace, tid, expected[0][0], expected[-1][1]) == expected


def test_shifted_states_are_corrected(wakeline, public):
    trace = public / "ftrace/nas-48cpu.report.txt"
    assert "shifted" in wakeline("latency", trace).stderr
    rows = wakeline.csv("latency", trace)
    assert {row["comm"] for row in rows[:10]} == {"lu.C.x"}
    workers = [row for row in rows if row["comm"].startswith("kworker/")]
    assert sum(r["runnable_ns"] for r in workers) * 1000 < sum(r["sleeping_ns"] for r in workers)


def test_states_from_bare_numbers(wakeline, public):
    """The file's own numbers say how each thread left: this kernel marks a preemption with 4096."""
    trace = public / "ftrace/lisa-trace.txt"
    left = re.findall(r"(\d+)\.(\d{6}): sched_switch:.* prev_pid=([1-9]\d*) .*prev_state=(\d+)",
                      trace.read_text())
    meanings = {0: "runnable", 4096: "runnable", 1: "sleeping", 2: "uninterruptible"}
    meanings |= {130: "uninterruptible", 1026: "sleeping", 64: None}
    rows = wakeline.csv("latency", trace, "--intervals")
    found = {(row["start_ns"], row["tid"]): row["state"] for row in rows}
    checked = Counter()
    for whole, fraction, tid, state in left:
        after = found.get((int(whole + fraction) * US, int(tid)))
        # A thread that is woken or back within the microsecond has no time in that state.
        checked[after == meanings[int(state)]] += 1
        assert after in (meanings[int(state)], "runnable", "running", None)
    assert checked[True] > 0.99 * len(left) > 1000

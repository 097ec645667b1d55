"""Real perf.data files, against what perf and their authors say is in them."""

import csv
from collections import Counter

import pytest

from support import SHARED
from task_analyzer import UPSTREAM

# Lines of `perf script`, and the sched_switch events among them.
COUNTS = {
    "arm64-chain-full": (1447, 179),
    "chain-callchains": (349, 235),
    "chain-compressed": (337, 228),
    "chain-full": (1468, 239),
    "chain-many-fields": (329, 223),
    "chain-overwrite": (271, 197),
    "chain-per-task": (105, 92),
    "chain-pipe": (358, 242),
    "chain-same-run": (1483, 233),
    "chain-sched-record": (543, 228),
    "chain-switch": (225, 225),
    "chain-syscalls": (1845, 232),
    "chain-threads": (365, 247),
    "disk-full": (818, 165),
    "forktree-full": (2818, 425),
    "forktree-switch": (436, 436),
    "lock-full": (1002, 144),
    "make-full": (3528, 371),
    "messages-uprobes": (856, 151),
    "messaging-lost": (4689, 3052),
    "oddnames-full": (1400, 306),
    "oddnames-switch": (307, 307),
    "preempt-cpu-clock": (214, 0),
    "preempt-full": (934, 109),
    "preempt-switch": (109, 109),
    "tcp-full": (676, 89),
}
# Samples by `perf report --stats`, and lines of `perf script`: one for each counter that moved.
GROUP_READS = {
    "preempt-group-read": (462, 936),
    "preempt-group-read-switch": (101, 311),
    "arm64-preempt-group-read": (453, 1359),
    "arm64-chain-switch-counters": (185, 555),
}


def public_counts():
    path = SHARED / "traces/public/counts.tsv"
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t") if path.exists() else ()
    found = [
        (row["path"], int(row["total"]), int(row["sched_switch"]))
        for row in rows
        if row["path"].endswith(".data")
    ]
    # With no list, one case is left for the fixture to skip.
    return found or [("perf/tracepoints-sched.data", 539, 285)]


def check_counts(wakeline, trace, total, switches):
    counts = {row["event"]: row["count"] for row in wakeline.json("info", "--events", trace)}
    assert sum(counts.values()) == total
    assert sum(count for name, count in counts.items() if "sched_switch" in name) == switches
    events = wakeline.json("dump", trace)
    samples = Counter(e["event"] for e in events if not e["event"].startswith("PERF_RECORD"))
    assert samples == +Counter(counts)
    times = [event["time_ns"] for event in events if event["time_ns"] is not None]
    assert times == sorted(times)


@pytest.mark.parametrize("name", COUNTS)
def test_counts_of_recordings(wakeline, recorded, name):
    check_counts(wakeline, recorded / f"perf/{name}.data", *COUNTS[name])


@pytest.mark.parametrize("path, total, switches", public_counts())
def test_counts_of_public_files(wakeline, public, path, total, switches):
    check_counts(wakeline, public / path, total, switches)


@pytest.mark.parametrize("name", GROUP_READS)
def test_a_group_read_counts_once(wakeline, recorded, name):
    trace, (samples, lines) = recorded / f"perf/{name}.data", GROUP_READS[name]
    check_counts(wakeline, trace, samples, samples if "switch" in name else 0)
    readings = [event["fields"]["counters"] for event in wakeline.json("dump", trace)]
    assert sum(value > 0 for reading in readings for value in reading.values()) == lines


@pytest.mark.parametrize("name, count, has_cpu", [("all", 530, True), ("user", 186, False)])
def test_switch_records(wakeline, recorded, name, count, has_cpu):
    trace = recorded / f"perf/chain-switch-events-{name}.data"
    events = wakeline.json("dump", trace)
    assert len(events) == count
    assert all(event["event"].startswith("PERF_RECORD_SWITCH") for event in events)
    assert {event["cpu"] is not None for event in events} == {has_cpu}
    (info,) = wakeline.json("info", trace)
    assert (info["events"], info["switch_records"]) == (0, count)
    assert {"tasks", "view", "export"} <= set(info["commands"].split())


@pytest.mark.parametrize("name", UPSTREAM)
def test_dump_agrees_with_perf_script(wakeline, recorded, name):
    events, expected = wakeline.json("dump", recorded / f"perf/{name}.data"), UPSTREAM[name]
    assert len(events) == len(expected["events"])
    for ours, theirs in zip(events, sorted(expected["events"], key=lambda event: event["time"])):
        ours = ours["fields"] | ours | {"time": ours["time_ns"]}
        # perf has no number for a thread that is reaped; the payload still does.
        theirs = {key: value for key, value in theirs.items() if value not in (-1, 2**32 - 1)}
        assert {key: ours[key] for key in theirs} == theirs


def test_info_says_how_a_trace_was_recorded(wakeline, recorded, truth):
    trace = recorded / "perf/chain-full.data"
    times = [event["time"] for event in UPSTREAM["chain-full"]["events"]]
    expected = dict(
        host="lab", architecture="x86_64", cpus=4, clock="monotonic", events=1468, lost_events=0,
        start_ns=min(times), end_ns=max(times), duration_ns=max(times) - min(times), missing=None,
        workload_pid=truth("perf/chain-full.data").tid("lab-main"),
    )
    (info,) = wakeline.json("info", trace)
    assert {key: info[key] for key in expected} == expected
    assert info["kernel"].startswith("6.1.") and "record -a -k mono" in info["command"]
    assert wakeline.csv("info", trace) == [info]
    assert wakeline("info", trace).stderr == ""


def test_an_overwritten_ring_lost_an_unknown_number_of_events(wakeline, recorded):
    (info,) = wakeline.json("info", recorded / "perf/chain-overwrite.data")
    assert info["lost_events"] is None


def test_lost_events_are_counted_once(wakeline, recorded):
    trace = recorded / "perf/messaging-lost.data"
    (info,) = wakeline.json("info", trace)
    assert (info["losses"], info["lost_events"]) == (24, 1253)
    for command in ("info", "dump", "tasks"):
        (warning,) = wakeline(command, trace).stderr.splitlines()
        assert "warning" in warning and "messaging-lost.data" in warning and "1253" in warning


def test_a_folder_opens_by_its_header_file_too(wakeline, recorded):
    folder = recorded / "perf/chain-threads.data"
    assert wakeline("dump", folder / "data").stdout == wakeline("dump", folder).stdout

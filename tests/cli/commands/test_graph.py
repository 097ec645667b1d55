"""wakeline graph: its layers against perf script and the truth files, and its cuts."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from graph_support import pairs_of, tid_of, wakings
from script import Script
from support import nanoseconds, seconds
from task_analyzer import UPSTREAM

CHAIN = "perf/chain-full.data"


def perf_script(trace, pattern):
    """(tid, cpu, time, the pattern's groups...) of each event whose line matches."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = ["perf", "script", "-f", "--ns", "-F", "tid,cpu,time,event,trace", "-i", trace]
    text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    found = re.findall(rf"^ *(-?\d+) \[(\d+)\] +([\d.]+): +{pattern}", text, re.M)
    assert found
    return [(int(tid), int(cpu), nanoseconds(time), *rest) for tid, cpu, time, *rest in found]


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize("name", ["chain-full", "chain-switch", "make-full", "tcp-full"])
def test_switches_are_those_of_perf_script(wakeline, recorded, name):
    rows = wakeline.csv("graph", "--layer", "switch", recorded / f"perf/{name}.data")
    assert cells(rows, "from_ns", "to_ns", "from", "to", "label") == [
        (e["time"], e["time"], f"task:{e['prev_pid']}", f"task:{e['next_pid']}", f"CPU {e['cpu']}")
        for e in UPSTREAM[name]["events"]
        if "next_pid" in e
    ]


def test_wakeups_are_those_of_perf_script(wakeline, recorded):
    rows = wakeline.csv("graph", "--layer", "wakeup", recorded / CHAIN)
    events = perf_script(recorded / CHAIN, r"sched:sched_wak(?:ing|eup_new): .* pid=(\d+)")
    assert cells(rows, "to_ns", "to") == [(time, f"task:{pid}") for _, _, time, pid in events]
    for row, (current, *_) in zip(rows, events):
        assert row["from"] != "task:0" and tid_of(row["from"]) in (current, None)


@pytest.mark.parametrize("trace", [CHAIN, "lttng/chain", "ftrace/chain-v7-zstd.dat"])
def test_each_request_of_the_chain_goes_down_and_comes_back(wakeline, recorded, truth, trace):
    a, b, c = (truth(trace).tid(f"chain-{letter}") for letter in "ABC")
    rows = wakeline.csv("graph", "-l", "wakeup", "--limit-to-tasks", "chain-*", recorded / trace)
    counts = Counter(pairs_of(rows))
    requests = len(truth(trace).marked("request"))
    assert requests and all(counts[pair] >= requests for pair in [(a, b), (b, c), (c, b), (b, a)])
    assert not counts[a, c]
    assert cells(rows, "from", "to").count(("irq:timer", f"task:{c}")) == requests


def test_forks_and_migrations_are_those_of_perf_script(wakeline, recorded):
    trace = recorded / "perf/forktree-full.data"
    forks = perf_script(trace, r"sched:sched_process_fork: .* child_pid=(\d+)")
    execs = perf_script(trace, r"sched:sched_process_exec: .* pid=(\d+) old_pid=(\d+)")
    ((leader, taker),) = [(int(new), int(old)) for *_, new, old in execs if new != old]

    def last_tid(tid, time):
        """The thread that is forked last takes its leader's tid in an exec."""
        return leader if int(tid) == taker and time >= forks[-1][2] else int(tid)

    def name(tid, time):
        """The workload makes tids come round again."""
        tid = last_tid(tid, time)
        lives = [born for _, _, born, child in forks if last_tid(child, born) == tid]
        return f"task:{tid}" + (f"#{sum(born <= time for born in lives)}" if lives[1:] else "")

    assert cells(wakeline.csv("graph", "-l", "fork", trace), "from_ns", "from", "to") == [
        (time, name(parent, time - 1), name(child, time)) for parent, _, time, child in forks
    ]
    moves = perf_script(trace, r"sched:sched_migrate_task: .* pid=(\d+) .*_cpu=(\d+) .*_cpu=(\d+)")
    rows = wakeline.csv("graph", "-l", "migration", trace)
    assert cells(rows, "from_ns", "from", "to", "label") == [
        (time, f"cpu:{origin}", f"cpu:{goal}", name(tid, time))
        for _, _, time, tid, origin, goal in moves
    ]


def test_block_edges_run_from_issue_to_completion(wakeline, recorded):
    trace = recorded / "perf/disk-full.data"
    issues = perf_script(trace, r"block:block_rq_issue: (\d+),(\d+) (\w+)")
    completions = {event[2] for event in perf_script(trace, r"block:block_rq_(complete)")}
    rows = wakeline.csv("graph", "-l", "block", trace)
    assert cells(rows, "from_ns", "to", "label") == [
        (time, f"device:{major}:{minor}", kind) for _, _, time, major, minor, kind in issues
    ]
    assert all(row["from_ns"] < row["to_ns"] in completions for row in rows)


def test_packets_lead_from_sender_to_receiver(wakeline, recorded, truth):
    trace = "perf/tcp-full.data"
    client, server = truth(trace).tid("tcp-client-0"), truth(trace).tid("tcp-server-0")
    rows = wakeline.csv("graph", "-l", "net", recorded / trace)
    sent = {event[2] for event in perf_script(recorded / trace, r"net:net_dev_(queue)")}
    assert {row["from_ns"] for row in rows} <= sent
    assert {(client, server), (server, client)} <= set(pairs_of(rows))


def test_edges_that_end_out_of_order_are_sorted_by_their_start(wakeline, tmp_path):
    script, count = Script({10: "writer"}), 5000
    script.switch(500, 0, 10)
    for request in range(count):
        script.block_issue(1000 + request // 2, 0, 8 * (request + 1))
    for place, request in enumerate(sorted(range(count), key=lambda n: (n // 2 * 7919 % 2500, n))):
        script.block_complete(10_000 + place, 0, 8 * (request + 1))
    rows = wakeline.csv("graph", "-l", "block", script.write(tmp_path / "perf.data"))
    assert cells(rows, "from_ns", "to_ns") == [
        (1000 + n // 2, 10_000 + n // 2 * 7919 % 2500 * 2 + n % 2) for n in range(count)
    ]


def test_an_interrupt_leads_to_the_thread_that_it_interrupts(wakeline, tmp_path):
    script = Script({10: "victim"})
    script.switch(1000, 1, 10)
    script.softirq_entry(2000, 1, 3)
    script.irq_entry(2100, 1, 24, "nvme0")
    script.irq_exit(2200, 1, 24)
    script.softirq_exit(3000, 1, 3)
    rows = wakeline.csv("graph", "-l", "irq", script.write(tmp_path / "perf.data"))
    assert cells(rows, "from_ns", "to_ns", "to", "label") == [
        (2000, 3000, "task:10", "CPU 1"),
        (2100, 2200, "task:10", "CPU 1, nested"),
    ]
    assert re.fullmatch("irq:.*NET_RX.*", rows[0]["from"]) and "nvme0" in rows[1]["from"]


def test_layers_merge_by_time(wakeline, recorded):
    names = ["switch", "wakeup", "fork", "migration", "irq", "block"]
    apart = [row for name in names for row in wakeline.csv("graph", "-l", name, recorded / CHAIN)]
    together = wakeline.csv("graph", "-l", ",".join(names), recorded / CHAIN)
    assert list(together[0])[:6] == ["layer", "from_ns", "from", "to_ns", "to", "label"]
    assert together == sorted(apart, key=lambda row: row["from_ns"])
    default = [row for row in together if row["layer"] in ("wakeup", "fork")]
    assert wakeline.csv("graph", recorded / CHAIN) == default


def test_the_path_layer_is_the_path_of_why(wakeline, recorded):
    options = ["--thread", "chain-A", recorded / CHAIN]
    rows = wakeline.csv("graph", "--layer", "path", *options)
    stays = [row for row in rows if row["from"] == row["to"]]
    assert [(r["from_ns"], r["to_ns"], r["to"], r["label"].split(":")[0]) for r in stays] == [
        (s["start_ns"], s["end_ns"], f"task:{s['tid']}", s["state"])
        for s in wakeline.csv("why", "--segments", *options)
    ]
    assert cells(rows[1:], "from", "from_ns") == cells(rows[:-1], "to", "to_ns")
    handovers = {(r["from_comm"], r["label"], r["to_comm"]) for r in rows if r not in stays}
    assert {("chain-A", "waits for", "chain-B"), ("chain-C", "leads to", "chain-B")} <= handovers


def test_a_time_limit_keeps_its_ends_across_chunks(wakeline, tmp_path):
    trace = wakings(tmp_path / "perf.data", [(1, 2), (2, 1)] * 3000)
    for first, last in [(1, 1), (1500, 4700), (5999, 6000)]:
        limit = f"{seconds(first * 1000)}:{seconds(last * 1000)}"
        rows = wakeline.csv("graph", "-l", "wakeup", "--time-limit", limit, trace)
        assert [row["from_ns"] for row in rows] == list(range(first * 1000, last * 1000 + 1, 1000))


LINE = [(1, 2), (3, 2), (3, 4), (4, 5), (6, 7)]


@pytest.mark.parametrize(
    "options, kept",
    [
        ("--thread 1", LINE[:1]),
        ("--thread 3", LINE[1:3]),
        ("--thread 1 --hops 3", LINE[:3]),
        ("--thread 1 --hops 9223372036854775807", LINE[:4]),
        ("--thread 1 --hops 9 --filter-tasks t4", LINE[:2]),
        ("--thread 5 --hops 9 --time-limit 0.000003:", LINE[2:4]),
        ("--limit-to-tasks 2,3,t4", LINE[1:3]),
        ("--filter-tasks 3", [(1, 2), (4, 5), (6, 7)]),
        ("--top 2", LINE[:2]),
    ],
)
def test_cuts(wakeline, tmp_path, options, kept):
    trace = wakings(tmp_path / "perf.data", LINE)
    assert pairs_of(wakeline.csv("graph", "-l", "wakeup", *options.split(), trace)) == kept


def test_no_hop_goes_through_idle(wakeline, tmp_path):
    trace = wakings(tmp_path / "perf.data", LINE)
    rows = wakeline.csv("graph", "-l", "switch", "--thread", 6, "--hops", 5, trace)
    assert pairs_of(rows) == [(0, 6), (6, 0)]


def test_by_thread_counts_each_pair(wakeline, tmp_path):
    trace = wakings(tmp_path / "perf.data", [(1, 2), (2, 1), (2, 1), (2, 3), (2, 1), (2, 3)])
    rows = wakeline.csv("graph", "-l", "wakeup", "--by", "thread", trace)
    assert cells(rows, "from", "to", "count") == [
        ("task:2", "task:1", 3),
        ("task:2", "task:3", 2),
        ("task:1", "task:2", 1),
    ]


@pytest.fixture
def namesakes(tmp_path):
    """Tid 20 is two threads, each called 'job'. 'pool' is three, of which 31 does the work."""
    script = Script({10: "boss", 30: "pool", 31: "pool", 32: "pool"}, {30: 29, 31: 29, 32: 29})
    for start in (1000, 11_000):
        script.switch(start, 0, 10)
        script.fork(start + 100, 0, 20, comm="job")
        script.switch(start + 200, 0, 20, "S")
        script.waking(start + 5000, 0, 10)
        script.exit(start + 5100, 0)
        script.switch(start + 5200, 0, 0, "X")
    script.switch(1000, 1, 30)
    script.switch(1010, 1, 31, "S")
    script.switch(16_000, 1, 0, "S")
    return script.write(tmp_path / "perf.data")


def test_a_reused_tid_is_numbered(wakeline, namesakes):
    rows = wakeline.csv("graph", "-l", "fork", namesakes)
    assert cells(rows, "to", "label") == [(f"task:20#{life}", "new process") for life in (1, 2)]


@pytest.mark.parametrize(
    "options, thread",
    [
        ("-t 20#1", "task:20#1"),
        ("-t 20#2", "task:20#2"),
        ("-t job --time-limit 0.000011:", "task:20#2"),
        ("-t 20 --time-limit :0.000009", "task:20#1"),
        ("-t 30", "task:30"),
        ("-t 29", "task:31"),
        ("-t po*", "task:31"),
    ],
)
def test_the_one_clear_thread_is_chosen(wakeline, namesakes, options, thread):
    rows = wakeline.csv("graph", "-l", "path", *options.split(), namesakes)
    assert {row["to"] for row in rows if row["label"] == "running"} - {"task:10"} == {thread}


@pytest.mark.parametrize("text", ["20", "job"])
def test_equal_candidates_are_listed(wakeline, namesakes, text):
    error = wakeline("graph", "--thread", text, namesakes, status=1).stderr
    assert "20#1 (job, pid 20, ran 5.00 us); 20#2 (job, pid 20, ran 5.00 us)" in error


def test_a_layer_without_its_events(wakeline, recorded):
    trace = recorded / "perf/chain-switch.data"
    result = wakeline("graph", "--layer", "wakeup", trace, status=1)
    assert "sched:sched_waking" in result.stderr and not result.stdout
    result = wakeline("graph", "--layer", "switch,block", trace)
    assert "block:block_rq_issue" in result.stderr and "switch" in result.stdout


@pytest.mark.parametrize(
    "options, words",
    [
        ("--layer wakeups", "choose among"),
        ("--layer path", "--thread"),
        ("--hops 2", "--thread"),
        ("--thread 1 --hops 0", "--hops 0"),
        ("--walk last", "--layer path"),
        ("--format svg --by thread", "--format dot"),
        ("--format dot --top 3", "--time-limit"),
        ("--save x --time-limit 1:2", "whole layers"),
        ("--save x -o y", "nothing else"),
        ("--save perf.data", "replace an input"),
    ],
)
def test_wrong_usage(wakeline, options, words):
    assert words in wakeline("graph", *options.split(), status=2).stderr
    assert not list(wakeline.folder.iterdir())

"""What rules match, and their layers in the graph, the cache and saved files."""

import random
from collections import defaultdict, deque

import pytest

from rules_support import A, B, C, EXAMPLES, PAIR, edges, line, write_trace

MESSAGES = r"my_send_event(to=(.*),packet_no=(.*)).match(my_receive_event(to=\1,sequence=\2))"
SWITCHES = "event: sched_switch:dependency from task(event.prev_tid) to task(event.next_tid)"
UPROBES = "perf/messages-uprobes.data"
# The switches are as perf script, trace-cmd report and babeltrace2 count them.
RECORDINGS = {
    UPROBES: 151,
    "lttng/messages": 677,
    "ftrace/messages-v7-zstd.dat": 163,
    "ftrace/messages-text.txt": 151,
}


@pytest.mark.parametrize("trace", RECORDINGS)
def test_known_messages(wakeline, recorded, truth, trace):
    sends = {(mark.a, mark.b): mark for mark in truth(trace).marked("send")}
    known = {
        f"{mark.a} {mark.b}": (f"task:{sends[mark.a, mark.b].tid}", f"task:{mark.tid}")
        for mark in truth(trace).marked("receive")
    }
    rows = wakeline.csv("graph", "--rule", MESSAGES, recorded / trace)
    assert len(rows) == len(known) == 19
    assert {row["label"]: (row["from"], row["to"]) for row in rows} == known
    assert all(row["to_ns"] - row["from_ns"] > 5 * 10**6 for row in rows)
    notes = wakeline("graph", "--rule", MESSAGES, recorded / trace).stderr
    assert "19 pairs, 1 unmatched my_send_event\n" in notes


@pytest.mark.parametrize("trace", RECORDINGS)
@pytest.mark.parametrize("rule", [SWITCHES, SWITCHES.replace("_tid", "_pid")])
def test_an_edge_for_each_switch(wakeline, recorded, trace, rule):
    rows = wakeline.csv("graph", "--rule", rule, recorded / trace)
    events = wakeline.json("dump", "-e", "sched_switch", recorded / trace)
    word = "tid" if trace.startswith("lttng") else "pid"
    assert len(rows) == RECORDINGS[trace]
    assert [(row["from_ns"], row["from"], row["to"]) for row in rows] == [
        (e["time_ns"], *(f"task:{e['fields'][f'{end}_{word}']}" for end in ("prev", "next")))
        for e in events
    ]


@pytest.mark.parametrize("trace", RECORDINGS)
def test_a_provider_is_optional(wakeline, recorded, trace):
    rules = f"{MESSAGES}\n{SWITCHES}"
    longer = rules.replace("my_", "lab:my_").replace(" sched_", " sched:sched_")
    plain = wakeline.csv("graph", "--rule", rules, recorded / trace)
    assert wakeline.csv("graph", "--rule", longer, recorded / trace) == plain


def test_first_in_first_out(wakeline, tmp_path):
    chance = random.Random(6)
    events, queues, expected = [], defaultdict(deque), []
    for time in range(1, 30000):
        key = chance.choice(["", "key-", "a-key-that-is-too-long-to-be-kept-in-its-entry-"])
        key += str(chance.randrange(700))
        sends = chance.random() < 0.55
        events.append((time, A, f"send: id={key}") if sends else (time, B, f"recv: id={key}"))
        if sends:
            queues[key].append(time)
        elif queues[key]:
            expected.append((queues[key].popleft(), time, key))
    found = edges(wakeline, write_trace(tmp_path, *events), PAIR, "label")
    assert [(start, end, str(key)) for start, end, key in found] == sorted(expected)


@pytest.mark.parametrize(
    "option, expected",
    [
        ("", [(1, 10), (5, 11)]),
        ("latest", [(5, 10)]),
        ("many", [(5, 10), (5, 11), (5, 30)]),
        ("within 5us", [(5, 10)]),
        ("within 4us", []),
        ("many within 6us", [(5, 10), (5, 11)]),
    ],
)
def test_ways_to_pair(wakeline, tmp_path, option, expected):
    events = [(time, A, "send: id=1") for time in (1, 5)]
    events += [(time, B, "recv: id=1") for time in (10, 11, 30)]
    assert edges(wakeline, write_trace(tmp_path, *events), f"{PAIR} {option}") == expected


@pytest.mark.parametrize(
    "sent, received, equal",
    [("16", "0x10", True), ("007", "7", True), ("-1", "-1", True), ("-1", "1", False)]
    + [("ab", "abc", False), ('"a b"', '"a b"', True), ("1x", "1", False)]
    + [(str(2**64 + 1), "1", False)],
)
def test_numbers_compare_by_value(wakeline, tmp_path, sent, received, equal):
    trace = write_trace(tmp_path, (1, A, f"send: id={sent}"), (2, B, f"recv: id={received}"))
    assert edges(wakeline, trace, PAIR) == [(1, 2)] * equal


@pytest.mark.parametrize(
    "condition, times",
    [
        ("n=16", [2]),
        ("n=0x10", [2]),
        ("n!=16", [1, 3]),
        ("n>-3", [2, 3]),
        ("n>=160", [3]),
        ("n<16", [1]),
        ("n<=16, s=rea.", [1]),
        ("s=rea", []),
        ("s=read|write", [1, 2]),
        ("s!=read.*", [2]),
        ("s=[[:alpha:],)]{4,5}", [1, 2]),
        ('s="read, (then) write"', []),
        (r's="read, \(then\) write"', [3]),
        (r"n=(.*), m=\1", [2]),
        ("$comm=B", [2]),
        ("$tid>=12, $cpu=2", [3]),
    ],
)
def test_conditions(wakeline, tmp_path, condition, times):
    trace = write_trace(
        tmp_path,
        (1, A, "op: n=-3 s=read m=0"),
        (2, B, "op: n=16, s=write, m=0x10"),
        (3, C, 'op: n=160 s="read, (then) write" m=1'),
    )
    rule = f"event: op({condition}):dependency from task to cpu"
    assert [start for start, _ in edges(wakeline, trace, rule)] == times


def test_parts_of_values_and_labels(wakeline, tmp_path):
    trace = write_trace(
        tmp_path,
        (1, A, "send: path=/job/7/run size=0x20"),
        (2, B, "recv: name=job-8 result=no"),
        (3, B, "recv: name=job-7 result=ok"),
    )
    rule = r'''layer jobs: send(path=/job/(\d+)/.*, size=(.*))  # a comment
               .match(recv(name=job-\1, result=(.*))) label "#\1 of \2: \"\3\""'''
    assert edges(wakeline, trace, rule, "layer", "label") == [(1, 3, "jobs", '#7 of 0x20: "ok"')]


def test_patterns_on_integer_fields(wakeline, recorded):
    rule = r"my_send_event(to=[2-9], packet_no=([0-4])).match(my_receive_event(to=2, sequence=\1))"
    rows = wakeline.csv("graph", "--rule", rule, recorded / UPROBES)
    assert [row["label"] for row in rows] == list("01234")


def test_an_array_reads_like_an_address(wakeline, recorded):
    trace = recorded / "perf/tcp-full.data"
    rule = r"event: inet_sock_set_state(saddr=127\.0\.0\.1):dependency from task to ip(event.saddr)"
    assert {row["to"] for row in wakeline.csv("graph", "--rule", rule, trace)} == {"ip:127.0.0.1"}


def test_objects(wakeline, tmp_path):
    trace = write_trace(tmp_path, (1, A, "take: addr=0x40 owner=13 on=5"))
    for words, ends in {
        "from task to lock(event.addr)": ("task:11", "lock:0x40"),
        "from task(event.owner) to cpu(event.on)": ("task:13", "cpu:5"),
        "from cpu to scheduler": ("cpu:0", "scheduler"),
    }.items():
        rule = f"event: take:dependency {words}"
        assert edges(wakeline, trace, rule, "from", "to") == [(1, 1, *ends)]


def test_no_event_matches_itself(wakeline, tmp_path):
    trace = write_trace(tmp_path, *[(time, A, "frame") for time in (1, 4, 9)], switches=False)
    assert edges(wakeline, trace, "frame.match(frame)", "to") == [
        (1, 4, "task:11"),
        (4, 9, "task:11"),
    ]


def test_a_lost_event_does_not_shift_later_pairs(wakeline, tmp_path):
    trace = write_trace(
        tmp_path,
        (1, A, "send: id=1"),
        (2, B, "other"),
        "CPU:1 [LOST 1 EVENTS]\n",
        (5, B, "other"),
        (10, A, "send: id=1"),
        (11, B, "recv: id=1"),
    )
    assert edges(wakeline, trace, PAIR) == [(10, 11)]


def test_choosing_layers(wakeline, recorded):
    def layers(*options):
        rules = ("--rule", f"layer post: {MESSAGES}", "--rule", SWITCHES)
        return {row["layer"] for row in wakeline.csv("graph", recorded / UPROBES, *rules, *options)}

    assert layers() == {"post", "sched_switch"}
    assert layers("--layer", "post,wakeup") == {"post", "wakeup"}
    assert layers("--layer", "wakeup") == {"wakeup"}
    assert layers("--layer", "all") > {"post", "sched_switch", "switch"}
    result = wakeline("graph", recorded / UPROBES, "--rule", MESSAGES, "-l", "pots", status=2)
    assert "my_send_event" in result.stderr


@pytest.mark.parametrize("form", ["dot", "mermaid", "svg"])
def test_pictures_name_the_layer(wakeline, recorded, form):
    rules = EXAMPLES / "messages.rules"
    picture = wakeline("graph", "--rules", rules, "--format", form, recorded / UPROBES).stdout
    assert "message, packet 9 to 2" in picture


def test_the_cache_tells_rules_apart(wakeline, recorded, tmp_path):
    def run(rule, cache):
        (tmp_path / "my.rules").write_text(rule)
        options = ("--rules", "my.rules", "--layer", "all", "--cache", cache)
        return wakeline("graph", recorded / UPROBES, *options)

    def files():
        return {path: path.stat().st_ino for path in wakeline.cache.rglob("*.graph")}

    for rule in (MESSAGES, MESSAGES + " within 8ms"):
        before, first = files(), run(rule, "always")
        written = files()
        assert len(written) > len(before)
        assert first == run(rule, "always") == run(rule, "never")
        assert files() == written
    assert "rules" in {row["layer"] for row in wakeline.csv("cache")}


def test_a_saved_graph_keeps_the_rules(wakeline, recorded):
    trace, rules = recorded / "rules/pool-markers.dat", ("--rules", EXAMPLES / "pool.rules")
    wakeline("graph", trace, *rules, "--save", "saved")
    for command in (
        ("graph", "--layer", "queue,markers"),
        ("spans",),
        ("why", "--span", "request"),
        ("why", "--thread", "pool-worker-0", "--segments"),
    ):
        assert wakeline.csv(*command, "saved") == wakeline.csv(*command, trace, *rules) != []
    assert "no events for rules" in wakeline("graph", "saved", *rules, status=1).stderr


def test_futex_example(wakeline, recorded, truth):
    trace, rules = "rules/lock-futex.data", ("--rules", EXAMPLES / "futex.rules")
    known = truth(trace)
    waits = [r for r in wakeline.csv("spans", recorded / trace, *rules) if "lock-" in r["comm"]]
    attempts = [
        (want.tid, want.time, got.time)
        for want in known.marked("want")
        for got in known.marked("acquired", want.tid)
        if got.a == want.a
    ]
    assert len(waits) >= 10 and len({row["key"] for row in waits}) == 1
    for row in waits:
        assert any(
            tid == row["tid"] and start < row["start_ns"] < row["end_ns"] < end
            for tid, start, end in attempts
        )
    wakes = wakeline.csv("graph", recorded / trace, *rules, "--layer", "futex-wake")
    assert {row["to"] for row in wakes} == {f"futex:{waits[0]['key']}"}


@pytest.mark.parametrize("trace", ["rules/chain-pipe-calls.data", "lttng/chain-syscalls"])
def test_pipe_example(wakeline, recorded, truth, trace):
    rows = wakeline.csv("graph", recorded / trace, "--rules", EXAMPLES / "pipe.rules")
    ends = tuple(f"task:{truth(trace).tid(name)}" for name in ("chain-A", "chain-B"))
    expected = [(*ends, "4 bytes")] * truth(trace).params["rounds"]
    assert [(row["from"], row["to"], row["label"]) for row in rows] == expected


def test_work_queue_example(wakeline, recorded):
    trace = recorded / "rules/disk-workqueue.data"
    rows = wakeline.csv("graph", trace, "--rules", EXAMPLES / "workqueue.rules")
    ends = [row["time_ns"] for row in wakeline.csv("dump", trace, "-e", "workqueue_execute_end")]
    work = [row for row in rows if row["layer"] == "work"]
    queued = [row for row in rows if row["layer"] == "queued-work"]
    assert sorted(row["to_ns"] for row in work) == ends
    assert queued and all(row["to_comm"].startswith("kworker/") for row in queued)
    assert {row["to_ns"] for row in queued} <= {row["from_ns"] for row in work}


@pytest.mark.parametrize("trace", ["perf/disk-full.data", "lttng/disk", "ftrace/disk-v7-zstd.dat"])
def test_block_example(wakeline, recorded, trace):
    def times(*options):
        rows = wakeline.csv("graph", recorded / trace, *options)
        return {(row["from_ns"], row["to_ns"]) for row in rows}

    issues = wakeline.json("dump", "-e", "block_rq_issue", recorded / trace)
    found = times("--rules", EXAMPLES / "block.rules")
    assert len(found) == sum(issue["fields"]["nr_sector"] > 0 for issue in issues) > 0
    assert found <= times("--layer", "block")


def test_waiting_events_have_a_limit(wakeline, tmp_path):
    sends = (line(time, A, "tracing_mark_write", f"send: id={time:x>900}") for time in range(6000))
    trace = write_trace(tmp_path, *sends, (6000, B, "recv: id=1"))
    result = wakeline("graph", trace, "--rule", f"{PAIR}\n" * 60, status=1)
    assert "256 MiB" in result.stderr and "within" in result.stderr
    wakeline("graph", trace, "--rule", f"{PAIR} within 100us\n" * 60)


@pytest.mark.parametrize("length, count", [(60, 1), (16, 1000)])
def test_a_pathological_pattern_is_stopped(wakeline, tmp_path, length, count):
    trace = write_trace(tmp_path, *[(1, A, f"send: id={'a' * length}!")] * count)
    result = wakeline("graph", trace, "--rule", "send(id=(a+)+).match(send)", status=1)
    assert "--rule:1:6: this pattern was stopped" in result.stderr

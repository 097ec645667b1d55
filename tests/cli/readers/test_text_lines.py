"""Written lines: the layouts, spellings and wrappings that no recording here has."""

import json
import zlib

import pytest
from ftrace_support import counts, losses

WAKING = "sched_waking: comm=b pid=2 prio=120 target_cpu=001"


def line(text, time="5.000001", cpu=0, thread="a-1"):
    return f"{thread:>22} [{cpu:03}] d..2. {time:>12}: {text}\n"


def dump(wakeline, text):
    return wakeline.json("dump", "-", input=text.encode())


def written(wakeline, text):
    path = wakeline.folder / "trace.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "columns, time, pid, comm",
    [
        ("  my task-12  [003]  5.000001", 5_000_001_000, None, "my task"),
        ("my task-12 [003] 1798874757.021275123", 1798874757_021275123, None, "my task"),
        ("\t my task-12    [003] d..2  5.000001", 5_000_001_000, None, "my task"),
        ("my task-12 (   10) [003] d..2. 5.000001", 5_000_001_000, 10, "my task"),
        ("my task-12 (-------) [003] d...2.. 5.000001", 5_000_001_000, None, "my task"),
        ("my task-12 [003]-0x9 5.000001", 5_000_001_000, None, "my task"),
        ("second:          my task-12 [003] 5.000001", 5_000_001_000, None, "my task"),
        (" my task-12      3d.h2.  5.000001", 5_000_001_000, None, "my task"),
        (" my task-12      3d.h2.  123us+", 123_000, None, "my task"),
        (" my task-12      3dNh2   123us ", 123_000, None, "my task"),
        ("my task-12 [003] d..2. 4200", 4200, None, "my task"),
        ("x-1 [0] 1.5: y-12 [003] 5.000001", 5_000_001_000, None, "x-1 [0] 1.5: y"),
        ("a:1-2:3-12 [003] 5.000001", 5_000_001_000, None, "a:1-2:3"),
        ("#a-12 [003] 5.000001", 5_000_001_000, None, "#a"),
        ("com.example.a.long.name-12 [003] 5.5", 5_500_000_000, None, "com.example.a.long.name"),
        ("             a\nb-12 [003] 5.000001", 5_000_001_000, None, "a\nb"),
        ("            foo\n-12 [003] 5.000001", 5_000_001_000, None, "foo\n"),
        ("   my task    12 [003]  5.000001", 5_000_001_000, None, "my task"),
        ("my task 7    10/12    [003] K  5.000001002", 5_000_001_002, 10, "my task 7"),
    ],
)
def test_columns(wakeline, columns, time, pid, comm):
    # The second line is read by the shape of the first.
    first, second = dump(wakeline, f"{columns}: tick: n=1\n" * 2)
    assert first == second
    assert list(first.values()) == [time, 3, pid, 12, comm, "tick", {"n": 1}]


@pytest.mark.parametrize(
    "payload, state",
    [
        ("prev_comm={} prev_pid=1 prev_prio=-1 prev_state=D ==> next_comm={} next_pid=2 {}", "D"),
        ("prev_comm={} prev_pid=1 prev_prio=-1 prev_state=1024 next_comm={} next_pid=2 {}", 1024),
        ("{}:1 [-1] D|K ==> {}:2 [99]", "D|K"),
        ("task {}:1 [-1] (S) ==> {}:2 [99]", "S"),
    ],
)
def test_switches_with_any_names(wakeline, payload, state):
    names = ["", "12", "a:1 [2]", "a:7 [8] S ==> b", "x next_pid=3", "a prev_pid=4", "a\nb\n"]
    text = "".join(line("sched_switch: " + payload.format(n, n, "next_prio=99")) for n in names)
    assert [list(row["fields"].values()) for row in dump(wakeline, text)] == [
        [name, 1, -1, state, name, 2, 99] for name in names
    ]


@pytest.mark.parametrize(
    "text, event, fields",
    [
        ("e: a=1 b=-2 c=0x1f d=x y e=p=q", "e", dict(a=1, b=-2, c=31, d="x y", e="p=q")),
        ("e: lat=72, comm=12 t=5 [ns]", "e", dict(lat=72, comm="12", t=5)),
        ("e: p=ffff90949dd98620 q=0000000012345678", "e", dict(p=0xFFFF90949DD98620, q=0x12345678)),
        ("e: Start context switch", "e", dict(text="Start context switch")),
        ("e: (4005d0) to=1", "e", dict(text="(4005d0)", to=1)),
        ("e: comm=a\nb pid=1", "e", dict(comm="a\nb", pid=1)),
        ("e:", "e", {}),
        ("sys_read(fd: 1a, count: 0x400)", "sys_enter_read", dict(fd=26, count=1024)),
        ("sys_read -> 0xfffffffffffffff5", "sys_exit_read", dict(ret=-11)),
        ("sys_exit: NR 1 = -4", "sys_exit", dict(id=1, ret=-4)),
        ("vfs_read <-ksys_read", "function", dict(ip="vfs_read", parent_ip="ksys_read")),
        ("<stack trace>\n => f\n => g", "kernel_stack", dict(text="\n => f\n => g")),
        ("tracing_mark_write: B|1|a=b", "tracing_mark_write", dict(buf="B|1|a=b")),
        ("0: E", "0", dict(buf="E")),
        ("hrtimer_expire_exit: hrtimer=(____ptrval____)", "hrtimer_expire_exit", {}),
        (
            "sched_wakeup: b:2 [120] success=1 CPU:003",
            "sched_wakeup",
            dict(comm="b", pid=2, prio=120, target_cpu=3, success=1),
        ),
        (
            WAKING + " vendor=7",
            "sched_waking",
            dict(comm="b", pid=2, prio=120, target_cpu=1, vendor=7),
        ),
        (
            "sched_process_exit: comm=a pid=1 prio=120 group_dead=true",
            "sched_process_exit",
            dict(comm="a", pid=1, prio=120, group_dead=1),
        ),
        (
            "block_rq_complete: 259,3 RA () 80 + 8 be,0,4 [-5]",
            "block_rq_complete",
            dict(dev=259 << 20 | 3, rwbs="RA", cmd="", sector=80, nr_sector=8, error=-5)
            | dict(ioprio="be,0,4"),
        ),
        (
            "tcp_probe: src=[::1]:80 dest=10.0.0.2:258 mark=0x10 srtt=9",
            "tcp_probe",
            dict(saddr=[10, 0, 0, 80] + [0] * 19 + [1] + [0] * 4, sport=80, dport=258)
            | dict(daddr=[2, 0, 1, 2, 10, 0, 0, 2] + [0] * 20, mark=16, srtt=9),
        ),
    ],
)
def test_payloads(wakeline, text, event, fields):
    (row,) = dump(wakeline, line(text))
    assert (row["event"], row["fields"]) == (event, fields)


def test_a_key_is_an_integer_only_if_all_its_values_are(wakeline):
    rows = dump(wakeline, line("e: a=1 b=1") + line("e: a=x b=2 c=3"))
    assert [row["fields"] for row in rows] == [dict(a="1", b=1), dict(a="x", b=2, c=3)]


def test_lines_are_sorted_and_equal_times_keep_their_order(wakeline):
    """The file has several parts of several blocks, with names that newlines break."""
    times = [f"5.{n * 7919 % 1000:06}" for n in range(50000)]
    text = "".join(
        f"             a\nb-1 [{n % 3:03}] {time}: sched_process_exit: comm=a\nb pid={n} prio=1\n"
        for n, time in enumerate(times)
    )
    trace = written(wakeline, text + "what is this\n")
    result = wakeline("dump", "--format", "json", trace)
    order = [json.loads(row)["fields"]["pid"] for row in result.stdout.splitlines()]
    assert order == sorted(range(len(times)), key=times.__getitem__)
    assert "1 line was not understood" in result.stderr and "line 150001: what" in result.stderr
    assert wakeline("dump", "--format", "json", "--jobs", 1, trace) == result


def test_strange_lines_are_counted_and_the_first_is_shown(wakeline):
    too_long = line("e: " + "x" * 500000)
    text = "title\n" + line(WAKING) + "\n# remark\nwhat \x1b is this\n" + too_long + line(WAKING)
    trace = written(wakeline, text)
    assert counts(wakeline, trace) == (2, 0)
    (note,) = wakeline("dump", trace).stderr.splitlines()
    assert "2 lines were not understood" in note and "line 5: what" in note and "\x1b" not in note


def test_a_switch_that_lacks_fields_is_shown_but_not_analysed(wakeline):
    def switch(time, payload):
        return line("sched_switch: " + payload, time)

    text = switch("1.0", "i:0 [1] R ==> a:1 [1]") + switch("2.0", "prev_comm=a prev_pid=1")
    trace = written(wakeline, text + switch("3.0", "a:1 [1] S ==> i:0 [1]"))
    assert wakeline.json("dump", trace)[1]["fields"] == dict(prev_comm="a", prev_pid=1)
    assert "line 2 lacks fields of sched_switch" in wakeline("tasks", trace).stderr
    assert 2 * 10**9 not in [row["out_ns"] for row in wakeline.csv("tasks", trace)]


def test_a_cut_line(wakeline):
    trace = written(wakeline, line(WAKING) + line(WAKING)[:30])
    assert counts(wakeline, trace) == (1, 0)
    assert "cut short in line 2" in wakeline("dump", trace).stderr


def test_loss_marks(wakeline):
    text = (
        line(WAKING, "1.0", cpu=0)
        + line(WAKING, "2.0", cpu=1)
        + "CPU:0 [LOST 57 EVENTS]\n"
        + line(WAKING, "3.0", cpu=0)
        + "##### CPU 2 buffer started ####\n"
        + line(WAKING, "4.0", cpu=2)
        + "second: CPU:1 [EVENTS DROPPED]\n"
        + line(WAKING, "5.0", cpu=1)
    )
    assert losses(wakeline, written(wakeline, text)) == [
        (0, 1 * 10**9, 3 * 10**9, 57, "dropped"),
        (2, 1 * 10**9, 4 * 10**9, None, "overwritten"),
        (1, 2 * 10**9, 5 * 10**9, None, "dropped"),
    ]


def systrace_page(text):
    script = '<script class="trace-data" type="application/text">\n{}  </script>\n'
    viewer = "<script>" + "var a = 1;\n" * 50000 + "</script>"
    data = script.format("PROCESS DUMP\n") + script.format(text) + script.format('{"a": 1}')
    return f"<!DOCTYPE html>\n<html><title>Android System Trace</title>{viewer}{data}</html>"


@pytest.mark.parametrize(
    "wrap",
    [
        systrace_page,
        lambda text: json.dumps({"traceEvents": [{"ph": "B"}] * 20000, "systemTraceEvents": text}),
        lambda text: b"capturing trace... done\nTRACE:\n" + zlib.compress(text.encode()),
    ],
    ids=["html", "json", "atrace -z"],
)
def test_android_wrappings(wakeline, recorded, wrap):
    plain = recorded / "ftrace/chain-text-tgid.txt"
    assert wakeline("dump", written(wakeline, wrap(plain.read_text()))) == wakeline("dump", plain)


@pytest.mark.parametrize(
    "text, message",
    [
        ("Dear diary,\ntoday at 5.30: nothing\n", "not a trace"),
        ("# tracer: function_graph\n 0)   0.120 us    |  f();\n", "function_graph tracer"),
        ("# tracer: nop\nsomething else\n", "line 2 is: something"),
        ('{"traceEvents": []}', "no kernel trace"),
        ('{"systemTraceEvents": "# tracer: n', "not a whole string"),
    ],
)
def test_refusals(wakeline, text, message):
    (error,) = wakeline("info", written(wakeline, text), status=1).stderr.splitlines()
    assert "trace.txt" in error and message in error


def test_a_header_with_no_events(wakeline):
    assert counts(wakeline, written(wakeline, "# tracer: nop\n#\n")) == (0, 0)

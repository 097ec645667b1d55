"""However a trace was printed, it gives the right result or a refusal that names the cause."""

import re
import shutil
import subprocess
import textwrap

import pytest
from ftrace_support import counts, report
from support import SHARED

needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
WAKING = "sched_waking: comm=b pid=2 prio=120 target_cpu=001"


def printed(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def script(trace, options=""):
    return printed("perf", "script", "-f", "-i", trace, *options.split())


def refusal(wakeline, data):
    (error,) = wakeline("latency", "-", input=data, status=1).stderr.splitlines()
    return error


@needs_perf
@pytest.mark.parametrize(
    "options",
    ["-L", "-L -F +pid", "-L -F +misc", "-F +tod", "-L -F +tod", "-F -comm", "--show-round-events"],
)
def test_perf_script_layouts(wakeline, recorded, options):
    def result(options):
        text = script(recorded / "perf/chain-full.data", options)
        assert not wakeline("latency", "-", input=text).stderr
        rows = wakeline.csv("latency", "-", input=text)
        tasks = wakeline.csv("tasks", "-", input=text)
        return [row | {"pid": None} for row in rows + tasks]

    assert result(options) == result("")


@needs_perf
@pytest.mark.parametrize("name", ["chain-full", "chain-callchains"])
@pytest.mark.parametrize(
    "options, cause",
    [
        ("--deltatime", "--deltatime"),
        ("--deltatime --ns -L", "--deltatime"),
        ("-F -cpu", "without the CPU column"),
        ("-F -tid", "without the tid column"),
        ("-F cpu,time,event,trace", "without the tid column"),
        ("-F comm,pid,cpu,time,event,trace", "not the tid column"),
        ("-F -time", "without the time column"),
        ("-F -event", "without the event column"),
        ("-F comm,tid,cpu,time,event", "without the trace column"),
    ],
)
def test_perf_script_refusals(wakeline, recorded, name, options, cause):
    assert cause in refusal(wakeline, script(recorded / f"perf/{name}.data", options))


@needs_perf
@pytest.mark.parametrize("name", ["chain-in-namespace", "forktree-full", "oddnames-full"])
def test_odd_ids_are_not_taken_for_a_missing_column(wakeline, recorded, name):
    trace = recorded / f"perf/{name}.data"
    (wakeline.folder / "text").write_bytes(script(trace))
    assert counts(wakeline, "text")[1] == counts(wakeline, trace)[1]


@needs_perf
@pytest.mark.parametrize("command", ["timehist", "timehist -Vwn", "latency", "map"])
def test_perf_sched_output(wakeline, recorded, command):
    words = command.split()
    text = printed("perf", "sched", "-f", "-i", recorded / "perf/chain-full.data", *words)
    assert f"'perf sched {words[0]}'" in refusal(wakeline, text)


def test_perf_sched_stats(wakeline, recorded):
    error = refusal(wakeline, (recorded / "layouts/sched-stats.data").read_bytes())
    assert "'perf sched stats record'" in error and "again" not in error


@pytest.mark.parametrize("options", [[], ["--clock-seconds", "--no-delta"], ["--clock-date"]])
def test_babeltrace_text(wakeline, recorded, options):
    text = printed("babeltrace2", *options, recorded / "lttng/tcp")
    assert "babeltrace's text" in refusal(wakeline, text)


def test_trace_cmd_profile(wakeline, recorded):
    text = report(recorded / "ftrace/tcp-v7-zstd.dat", "--profile")
    assert "summary by 'trace-cmd report'" in refusal(wakeline, text)


@pytest.mark.parametrize("width", [60, 72, 80, 100, 132])
@pytest.mark.parametrize("at_spaces", [True, False])
def test_wrapped_lines(wakeline, recorded, width, at_spaces):
    lines = (recorded / "ftrace/lock-text.txt").read_text().splitlines()
    cut = textwrap.wrap if at_spaces else lambda line, n: re.findall(f".{{1,{n}}}", line)
    text = "".join(piece + "\n" for line in lines for piece in cut(line, width))
    assert "wrapped" in refusal(wakeline, text.encode())


def test_lines_cut_at_the_screens_edge(wakeline, recorded):
    lines = (recorded / "ftrace/lock-text.txt").read_text().splitlines()
    assert "cut short" in refusal(wakeline, "".join(line[:120] + "\n" for line in lines).encode())


FOREIGN = {
    "'verbose'": f"a 1 0 0 00000001 00000000 [12a05f5e8] 0.021ms (+0.003ms): {WAKING}\n".encode(),
    "'raw'": b"# tracer: nop\n172 1 61729571000 type: 314\n",
    "'hex'": b"# tracer: nop\n000000ac 00000001 0000000e5f5e0cb8 type: 314\n",
    "'nocontext-info'": f"# tracer: nop\n{WAKING}\n".encode(),
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_other_forms(wakeline, cause):
    assert cause in refusal(wakeline, FOREIGN[cause])


def test_the_option_fields_as_recorded(wakeline, recorded):
    trace = recorded / "layouts/ftrace-fields.txt"
    text = trace.read_text()
    rows = wakeline.json("dump", trace)
    for event, field in [("sched_switch", "next_pid"), ("block_rq_issue", "nr_sector")]:
        expected = list(map(int, re.findall(rf"{event}:.* {field}=0x\w+ \((\d+)\)", text)))
        assert [row["fields"][field] for row in rows if row["event"] == event] == expected != []
    # Each CPU's first switch ends a run whose start is not in the trace.
    leaving = re.findall(r"\[(\d+)\].* prev_pid=0x\w+ \((\d+)\)", text)
    first = dict(reversed(leaving))
    runs = sum(tid != "0" for _, tid in leaving) - sum(tid != "0" for tid in first.values())
    assert len(leaving) == 422 and len(wakeline.csv("tasks", trace)) == runs


@pytest.mark.parametrize(
    "payload, fields",
    [
        ("tick: err=0xfffffffb (-5) seq=0xa5f310a1 (-1510797151)", dict(err=-5, seq=0xA5F310A1)),
        ("tick: flag=(1) letter='A'(65)", dict(flag=1, letter=65)),
        ("tick: note=took (5)", dict(note="took (5)")),
        (
            "sched_waking: comm=a b pid=0x12 (18) prio=0xffffffff (-1) target_cpu=0x1 (1)",
            dict(comm="a b", pid=18, prio=-1, target_cpu=1),
        ),
        (
            "sched_process_exit: comm=a pid=0x12 (18) prio=0x78 (120) group_dead=(1)",
            dict(comm="a", pid=18, prio=120, group_dead=1),
        ),
    ],
)
def test_numbers_of_the_option_fields(wakeline, payload, fields):
    (row,) = wakeline.json("dump", "-", input=f"a-1 [000] ..... 5.000001: {payload}\n".encode())
    assert row["fields"] == fields


def old_page(text, title, newline):
    body = text.replace("\n", "\\n\\\n")
    ending = '  dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n";\n</script>\n'
    page = f'<!DOCTYPE html>\n<html>{title}<script>\n  var linuxPerfData = "\\\n{body}{ending}'
    return page.replace("\n", newline).encode()


@pytest.mark.parametrize("title", ["", "<title>Android System Trace</title>"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_old_systrace_pages(wakeline, recorded, title, newline):
    plain = recorded / "ftrace/lock-text.txt"
    page = old_page(plain.read_text(), title, newline)
    for command in ("latency", "tasks"):
        assert wakeline(command, "-", input=page) == wakeline(command, plain)
    assert "cut short" in wakeline("latency", "-", input=page[: len(page) // 2]).stderr


def test_a_public_old_systrace_page(wakeline):
    page = SHARED / "traces/public/android/catapult-android_systrace.html.zst"
    if not page.exists():
        pytest.skip(f"the public traces are absent: no {page}")
    assert counts(wakeline, page)[1] == 11074
    assert re.search(r"Duration +5\.00 s", wakeline("info", page).stdout)

"""Real trace.dat files, against trace-cmd and against stated figures."""

import re

import pytest
from ftrace_support import RECORDED_COUNTS, counts, losses, public_counts, recorded_names, report
from support import nanoseconds, seconds

HEADER = re.compile(r"^.*-(\d+) +\[(\d+)\](?:-0x\w+)? +(\d+\.\d{9}): (\w+): *", re.M)
SYMBOL = re.compile(r"(?![0-9a-f]+$)[a-z_][\w.]*(\+0x\w+)?", re.I)


def raw_report(trace):
    """((time, cpu, tid, event), text of the fields) for each event."""
    text = report(trace, "-R", "-t").decode(errors="replace")
    text = re.sub(r"^CPU:\d+ \[.*DROPPED\]\n", "", text, flags=re.M)
    _, *parts = HEADER.split(text)
    for i in range(0, len(parts), 5):
        tid, cpu, time, event, fields = parts[i:i + 5]
        yield (nanoseconds(time), int(cpu), int(tid), event), fields


def printed_bytes(array):
    return bytes.fromhex(array.removeprefix("ARRAY[").removesuffix("]").replace(",", ""))


def same_value(ours, theirs):
    if isinstance(ours, str):
        if theirs.startswith("ARRAY["):
            theirs = printed_bytes(theirs).partition(b"\0")[0].decode(errors="replace")
        return ours.rstrip("\n") == theirs.rstrip("\n")
    if isinstance(ours, int):
        if SYMBOL.fullmatch(theirs):
            return ours % 2**64 >= 0xC0000000  # it names the kernel's addresses even with -R
        # The event's print format decides the base and the sign.
        values = [ours] + [ours % 2**bits for bits in (8, 16, 32, 64) if ours < 0]
        values += [ours - 2**bits for bits in (32, 64) if ours >> bits - 1 == 1]
        spellings = {format(value, base) for value in values for base in "dxo"}
        return (theirs.removeprefix("0x").lstrip("0") or "0").replace("(nil)", "0") in spellings
    if not theirs.startswith("ARRAY["):
        return True  # it printed the bytes as a C string, or only the first
    printed = printed_bytes(theirs)
    size = len(printed) // max(len(ours), 1)
    return printed == b"".join((item % 256**size).to_bytes(size, "little") for item in ours)


def check_against_trace_cmd(wakeline, trace):
    rows = [row for row in wakeline.json("dump", trace) if row["event"] != "lost"]
    for row, (columns, text) in zip(rows, raw_report(trace), strict=True):
        assert (row["time_ns"], row["cpu"], row["tid"], row["event"]) == columns
        fields = dict(row["fields"])
        if row["event"] in ("bprint", "bputs"):
            del fields["message"]
        match = re.fullmatch(" ".join(f"{key}=(.*)" for key in fields), text.strip("\n"), re.S)
        assert match, (row, text)
        for (key, ours), theirs in zip(fields.items(), match.groups()):
            assert same_value(ours, theirs), (key, row, text)


@pytest.mark.parametrize("name", recorded_names(".dat"))
def test_recording_agrees_with_trace_cmd(wakeline, recorded, name):
    assert counts(wakeline, recorded / "ftrace" / name) == RECORDED_COUNTS[name]
    check_against_trace_cmd(wakeline, recorded / "ftrace" / name)


def test_public_files_give_their_counts(wakeline, public):
    expected = public_counts(".dat")
    assert "ftrace/gpuvis-amdgpu.dat" in expected  # trace-cmd refuses it
    assert {name: counts(wakeline, public / name) for name in expected} == expected


@pytest.mark.parametrize(
    "name",
    [
        "all-events",
        "buildroot-fifo-4cpu",
        "lisa-sched_load",
        "trappy-arm32-hmp",
        "trappy-raw_trace",
        "trappy-trace_idle",
    ],
)
def test_public_file_agrees_with_trace_cmd(wakeline, public, name):
    check_against_trace_cmd(wakeline, public / f"ftrace/{name}.dat")


@pytest.mark.parametrize("name", ["trappy-arm32-hmp", "trappy-raw_trace"])
def test_trace_printk_messages(wakeline, public, name):
    trace = public / f"ftrace/{name}.dat"
    parts = HEADER.split(report(trace, "-t").decode())
    expected = [
        text.split(": ", 1)[1].strip()
        for event, text in zip(parts[4::5], parts[5::5])
        if event == "bprint"
    ]
    rows = [row for row in wakeline.json("dump", trace) if row["event"] == "bprint"]
    assert expected and [row["fields"]["message"].strip() for row in rows] == expected


def test_run_times_that_bart_asserts(wakeline, public):
    """Its figures are in microseconds from the first switch, with each time rounded."""
    trace = public / "ftrace/trappy-raw_trace.dat"
    start = next(r["time_ns"] for r in wakeline.csv("dump", trace) if r["event"] == "sched_switch")
    rows = wakeline.csv("tasks", trace)

    def microseconds(ns):
        return (ns + 500) // 1000 - (start + 500) // 1000

    def run_time(tids, low=0, high=10**9):
        spans = [(microseconds(r["in_ns"]), microseconds(r["out_ns"]), r["tid"]) for r in rows]
        return sum(max(min(b, high) - max(a, low), 0) for a, b, tid in spans if tid in tids)

    assert run_time([4734]) == 3474
    assert [row["cpu"] for row in rows if row["tid"] == 4734][-1] == 5
    assert run_time([4734], 3400, 3525) == 125
    assert run_time([4734], 3000, 3200) == 166
    assert run_time([4734], 2700, 3600) == 817
    # Its 4184 lacks the 5 and 2 microseconds of the two stays of 4729 that the window cuts.
    assert run_time([4729, 4734], 214, 3171) == 4184 + 5 + 2


def test_facts(wakeline, recorded):
    (info,) = wakeline.json("info", recorded / "ftrace/chain-v7-zstd.dat")
    assert info["format"] == "trace.dat (version 7, zstd)"
    assert (info["recorder"], info["host"]) == ("trace-cmd 3.1.6", "lab")
    assert (info["kernel"], info["architecture"]) == ("6.1.0-60-amd64", "x86_64")
    assert (info["cpus"], info["clock"]) == (4, "mono")
    assert wakeline.json("info", recorded / "ftrace/chain-v6.dat")[0]["clock"] == "mono"


def test_losses_lie_between_the_events_around_each_mark(wakeline, recorded):
    trace = recorded / "ftrace/messaging-lost.dat"
    start = wakeline.json("info", trace)[0]["start_ns"]
    latest, marks, expected = {}, {}, []
    for line in report(trace, "-t").decode().splitlines():
        if match := re.fullmatch(r"CPU:(\d+) \[(\d+)? ?EVENTS DROPPED\]", line):
            marks[int(match[1])] = match[2] and int(match[2])
        elif match := HEADER.match(line):
            cpu, time = int(match[2]), nanoseconds(match[3])
            if cpu in marks:
                expected.append((cpu, latest.get(cpu, start), time, marks.pop(cpu), "dropped"))
            latest[cpu] = time
    assert len(expected) == 12 and sum(loss[3] or 0 for loss in expected) == 1511
    assert losses(wakeline, trace) == sorted(expected, key=lambda loss: loss[1])

    text = wakeline.folder / "report.txt"
    text.write_bytes(report(trace, "-t"))
    assert losses(wakeline, text) == losses(wakeline, trace)


def test_no_stay_spans_a_loss(wakeline, recorded):
    trace = recorded / "ftrace/messaging-lost.dat"
    cpu, start, end, *_ = losses(wakeline, trace)[1]
    rows = wakeline.csv("tasks", "--time-limit", f"{seconds(start + 1)}:{seconds(end)}", trace)
    assert rows and not [row for row in rows if row["cpu"] == cpu]


def test_lends_formats_of_events_that_it_did_not_record(wakeline, recorded):
    killed, whole = recorded / "perf/chain-killed.data", recorded / "perf/chain-full.data"
    lender = recorded / "ftrace/chain-same-run.dat"
    assert wakeline.csv("tasks", "--formats-from", lender, killed) == wakeline.csv(
        "tasks", "--formats-from", whole, killed
    )

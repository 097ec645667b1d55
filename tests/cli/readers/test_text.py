"""Real text traces, against their binary originals and against stated figures."""

import subprocess

import pytest
from ftrace_support import (
    RECORDED_COUNTS,
    check_survives,
    counts,
    losses,
    mutations,
    public_counts,
    recorded_names,
    report,
)

REPORT_FORMS = [(), ("-t",), ("-R",), ("-l",), ("-N",), ("-t", "-R"), ("--ts-diff",)]
# Fields that the text shows by name, and that only the kernel's symbols or version could undo.
NAMED = {"prev_state", "function", "ip"}


def script(trace, *options):
    command = ["perf", "script", "--force", *options, "-i", trace]
    return subprocess.run(command, capture_output=True, check=True).stdout


def saved(wakeline, text):
    path = wakeline.folder / "trace.txt"
    path.write_bytes(text)
    return path


def stays(wakeline, trace, to_precision=lambda ns: ns):
    return [
        (to_precision(r["in_ns"]), to_precision(r["out_ns"]), r["cpu"], r["tid"], r["comm"])
        for r in wakeline.json("tasks", trace)
    ]


def check_fields(wakeline, binary, text):
    """Each field of the text is the binary's. Returns their names by event."""
    found = {}
    originals, rows = (
        [row for row in wakeline.json("dump", trace) if "PERF_RECORD" not in row["event"]]
        for trace in (binary, text)
    )
    for original, row in zip(originals, rows, strict=True):
        for column in ("time_ns", "cpu", "tid", "event"):
            assert row[column] == original[column]
        for key in row["fields"].keys() - NAMED:
            expected = original["fields"][key]
            assert row["fields"][key] == (expected.rstrip("\n") if key == "buf" else expected)
        found.setdefault(row["event"].rpartition(":")[2], set()).update(row["fields"])
    return found


@pytest.mark.parametrize("name", recorded_names(".txt"))
def test_recording_gives_its_count(wakeline, recorded, name):
    trace = recorded / "ftrace" / name
    assert counts(wakeline, trace) == RECORDED_COUNTS[name]
    assert wakeline("tasks", trace).stderr == ""


def test_public_files_give_their_counts(wakeline, public):
    expected = public_counts(".txt")
    assert "perf/traceshark-8cpu.script.txt" in expected
    assert {name: counts(wakeline, public / name) for name in expected} == expected
    for name in expected:
        assert "not understood" not in wakeline("info", public / name).stderr


def test_figures_that_lisa_asserts(wakeline, public):
    trace = public / "ftrace/lisa-trace.txt"
    assert wakeline.json("info", trace)[0]["duration_ns"] == 6_676_497_000
    names = {(row["tid"], row["comm"]) for row in wakeline.csv("tasks", "--summary-only", trace)}
    assert names >= {(1, "init"), (9, "rcu_sched"), (12, "watchdog/0"), (15, "watchdog/1")}
    assert names >= {(1383, "jbd2/sda2-8"), (1639, "sshd")}
    assert {tid for tid, comm in names if comm == "sh"} == {1642, 1702, 1717, 1718}


def test_a_wrapped_buffer(wakeline, public):
    """Its header says that 69657 of 223807 events are left."""
    found = losses(wakeline, public / "ftrace/tc-trace-android-sched-irq.txt")
    assert {loss[4] for loss in found} == {"overwritten"}
    assert sum(loss[3] or 0 for loss in found) == 223807 - 69657


@pytest.mark.parametrize("options", REPORT_FORMS, ids=" ".join)
@pytest.mark.parametrize("name", ["oddnames-v7-zstd", "forktree-v7-zstd", "preempt-instance"])
def test_tasks_of_a_report_are_those_of_its_file(wakeline, recorded, name, options):
    binary = recorded / f"ftrace/{name}.dat"
    text = saved(wakeline, report(binary, *options))
    unit = 1 if "-t" in options else 1000
    expected = stays(wakeline, binary, lambda ns: (ns + unit // 2) // unit * unit)
    assert len(expected) > 40 and stays(wakeline, text) == expected
    assert wakeline("tasks", text).stderr == ""


KERNEL_FIELDS = {
    "disk": {
        "block_rq_issue": "dev sector nr_sector rwbs",
        "block_rq_complete": "dev sector nr_sector rwbs",
        "irq_handler_entry": "irq name",
        "irq_handler_exit": "irq ret",
        "softirq_entry": "vec",
        "hrtimer_expire_entry": "hrtimer now",
    },
    "tcp": {
        "net_dev_queue": "skbaddr len name",
        "netif_receive_skb": "skbaddr len name",
        "tcp_probe": "saddr daddr sport dport snd_nxt",
        "inet_sock_set_state": "saddr daddr sport dport oldstate newstate",
    },
    "oddnames": {
        "sched_switch": "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio",
        "sched_waking": "comm pid prio target_cpu",
        "sched_wakeup": "comm pid prio target_cpu",
        "sched_wakeup_new": "comm pid prio target_cpu",
        "sched_migrate_task": "comm pid orig_cpu dest_cpu",
        "sched_process_fork": "parent_comm parent_pid child_comm child_pid",
        "sched_process_exec": "filename pid old_pid",
        "sched_process_exit": "comm pid",
    },
}


@pytest.mark.parametrize("printer", ["report", "report -N", "script"])
@pytest.mark.parametrize("workload", KERNEL_FIELDS)
def test_text_gives_the_kernels_fields(wakeline, recorded, workload, printer):
    if printer == "script":
        binary = recorded / f"perf/{workload}-full.data"
        text = script(binary, "--ns")
    else:
        binary = recorded / f"ftrace/{workload}-v7-zstd.dat"
        text = report(binary, "-t", *printer.split()[1:])
    found = check_fields(wakeline, binary, saved(wakeline, text))
    for event, fields in KERNEL_FIELDS[workload].items():
        assert found[event] >= set(fields.split())


@pytest.mark.parametrize("options", [("-t",), ("-t", "-R")])
def test_markers_of_a_report(wakeline, recorded, options):
    binary = recorded / "ftrace/messages-v7-zstd.dat"
    text = saved(wakeline, report(binary, *options))
    assert "buf" in check_fields(wakeline, binary, text)["print"]


def test_odd_names_in_the_kernels_text(wakeline, recorded, truth):
    trace = "ftrace/oddnames-text.txt"
    expected = {begin.tid: begin.comm for begin in truth(trace).begins}
    rows = wakeline.json("tasks", "--summary-only", recorded / trace)
    assert "new\nline" in expected.values()
    assert {row["tid"]: row["comm"] for row in rows if row["tid"] in expected} == expected


def test_process_ids_come_from_the_tgid_column(wakeline, recorded, truth):
    trace = "ftrace/chain-text-tgid.txt"
    rows = wakeline.json("tasks", "--summary-only", recorded / trace)
    assert {(row["tid"], row["pid"]) for row in rows} >= {
        (begin.tid, begin.pid) for begin in truth(trace).begins
    }


@pytest.mark.parametrize(
    "name, options",
    [
        ("chain-full", ""),
        ("oddnames-full", "--ns"),
        ("oddnames-switch", "--ns --header -F +pid"),
        ("forktree-full", "--ns --show-task-events"),
        ("chain-callchains", "--ns"),
        ("chain-per-task", "--ns"),
        ("arm64-chain-full", "--ns"),
        ("messaging-lost", "--ns --show-lost-events"),
        ("chain-switch-events-all", "--ns -F +pid --show-switch-events --show-task-events"),
        ("chain-switch-events-user", "--ns -F +pid --show-switch-events --show-task-events"),
    ],
)
def test_tasks_of_a_script_are_those_of_its_file(wakeline, recorded, name, options):
    binary = recorded / f"perf/{name}.data"
    text = saved(wakeline, script(binary, *options.split()))
    unit = 1 if "--ns" in options else 1000
    assert stays(wakeline, text) == stays(wakeline, binary, lambda ns: ns // unit * unit)
    (ours,), (original,) = wakeline.json("info", text), wakeline.json("info", binary)
    for fact in ["scope", "events"] + ["host", "kernel", "cpus"] * ("--header" in options):
        assert ours[fact] == original[fact]


@pytest.mark.parametrize("name", ["chain-callchains", "preempt-cpu-clock"])
def test_call_chains_of_a_script(wakeline, recorded, name):
    text = script(recorded / f"perf/{name}.data", "--no-inline")
    expected = [
        [int(line.split()[0], 16) for line in sample.splitlines()[1:]]
        for sample in text.decode().strip().split("\n\n")
    ]
    rows = wakeline.json("dump", saved(wakeline, text))
    assert any(expected) and [row["fields"].get("stack", []) for row in rows] == expected


RESAVINGS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "utf-16": lambda text: text.decode(errors="replace").replace("\n", "\r\n").encode("utf-16"),
    "trailing spaces": lambda text: text.replace(b"\n", b" \t \n"),
    "blank lines": lambda text: b"\n\n" + text.replace(b"\n", b"\n\n"),
    "title": lambda text: b"Slow start, 3 May\ncapturing trace... done\nTRACE:\n" + text,
    "no last newline": lambda text: text.rstrip(b"\n"),
}


@pytest.fixture(scope="module")
def texts(recorded):
    return {
        "kernel": (recorded / "ftrace/oddnames-text.txt").read_bytes(),
        "report": (recorded / "ftrace/oddnames-v7-zstd.report.txt").read_bytes(),
        "script": script(recorded / "perf/oddnames-full.data"),
        "call chains": script(recorded / "perf/chain-callchains.data"),
    }


@pytest.mark.parametrize("change", RESAVINGS)
@pytest.mark.parametrize("form", ["kernel", "report", "script", "call chains"])
def test_a_file_that_was_saved_again_reads_the_same(wakeline, texts, form, change):
    def dump(text):
        return wakeline("dump", "--format", "json", saved(wakeline, text))

    assert dump(RESAVINGS[change](texts[form])) == dump(texts[form])


@pytest.mark.parametrize("form", ["kernel", "report", "script", "call chains"])
def test_seeded_damage(wakeline, texts, form):
    data = texts[form][:40000]
    for damaged in mutations(data, 2, 30, [(0, 1000), (0, len(data))]):
        check_survives(wakeline, damaged)

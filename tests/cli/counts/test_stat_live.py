"""wakeline stat on commands of our own. tools/lab/recipes/*-live.sh count CPUs and hardware.

A PMU of the software type, in a made-up sysfs, lets terms and aliases count real page faults.
"""

import ctypes
import errno
import json
import mmap
import os
import platform
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support import parse_csv

PAGES = 3000
FAULTS = "event=2"
# Huge pages would save faults.
TOUCH = "m = mmap.mmap(-1, {0}); m.madvise(mmap.MADV_NOHUGEPAGE); m[::{1}] = bytes({0} // {1})"
SPIN = ["sh", "-c", "while :; do :; done"]


def touch(pages):
    return "import mmap; " + TOUCH.format(max(pages, 1) * mmap.PAGESIZE, mmap.PAGESIZE)


def python(code):
    return [sys.executable, "-S", "-c", code]


@pytest.fixture(scope="session")
def counting():
    number = {"x86_64": 298, "aarch64": 241}.get(platform.machine())
    if number is None:
        pytest.skip("the number of perf_event_open is not known for this machine")
    user_task_clock = struct.pack("IIQ24xQ", 1, 128, 1, 0b1100000).ljust(128, b"\0")
    fd = ctypes.CDLL(None, use_errno=True).syscall(number, user_task_clock, 0, -1, -1, 0)
    if fd < 0:
        pytest.skip(f"perf_event_open is refused here: {errno.errorcode[ctypes.get_errno()]}")
    os.close(fd)


needs_counting = pytest.mark.usefixtures("counting")


def count(wakeline, *args, **options):
    """One row for each count, by the event's name without the :u that lack of privilege adds."""
    rows = parse_csv(wakeline("stat", "--format", "csv", *args, **options).stderr)
    for row in rows:
        row["event"] = re.sub(r":u$|(?<=/)u$", "", row["event"])
    return rows


def values(wakeline, *args, **options):
    return {row["event"]: row["value"] for row in count(wakeline, *args, **options)}


def encodings(wakeline, events):
    said = wakeline("stat", "-v", "-e", events, "--", "true").stderr
    pattern = r"note: (.*): type=(\d+) config=(\w+) config1=(\w+) config2=\w+([^:\n]*)"
    return [
        (name, int(type), int(config, 0), int(config1, 0), flags.strip())
        for name, type, config, config1, flags in re.findall(pattern, said)
    ]


@pytest.fixture
def sysfs(wakeline, tmp_path):
    """sysfs("name", type, {"file": "text"}) adds a PMU."""
    root = tmp_path / "sys"
    wakeline.env["SYSFS_PATH"] = str(root)

    def add(name, type, files):
        for file, text in ({"type": type, "format/event": "config:0-7"} | files).items():
            path = root / "bus/event_source/devices" / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return add


@pytest.fixture
def start(wakeline):
    """Starts a process with pipes, which is killed afterwards."""
    started = []

    def run(command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, text=True, env=wakeline.env, **pipes, **options))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@needs_counting
def test_faults_of_children_are_counted_unless_not_inherited(wakeline):
    def faults(pages, *options):
        child = ["sh", "-c", '"$@"; :', "sh", *python(touch(pages))]
        return values(wakeline, "-e", "faults", *options, "--", *child)["faults"]

    assert faults(PAGES) - faults(0) == pytest.approx(PAGES, abs=60)
    assert faults(PAGES, "--no-inherit") < 500


@needs_counting
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_the_separated_layout_is_like_perfs(wakeline):
    args = ["stat", "-x;", "-e", "task-clock,{faults,cs},minor-faults:u,bus-cycles", "--", "true"]
    perf = subprocess.run(["perf", *args], capture_output=True, text=True, env={"LC_ALL": "C"})
    if perf.returncode:
        pytest.skip(f"perf cannot count here: {perf.stderr}")
    theirs, ours = (
        [line.split(";") for line in text.splitlines()]
        for text in (perf.stderr, wakeline(*args).stderr)
    )
    assert [line[1:3] for line in ours] == [line[1:3] for line in theirs]
    assert [line[0] == "<not supported>" for line in ours] == [
        line[0] == "<not supported>" for line in theirs
    ]
    assert int(ours[1][0]) == pytest.approx(int(theirs[1][0]), abs=15)


@needs_counting
def test_the_command_keeps_its_input_output_and_status(wakeline):
    done = wakeline("stat", "sh", "-c", "cat; exit 7", input=b"text", status=7)
    assert done.stdout == "text"
    assert "task-clock" in done.stderr and "seconds time elapsed" in done.stderr
    killed = wakeline("stat", "--", "sh", "-c", "kill -PIPE $$", status=128 + signal.SIGPIPE)
    assert "task-clock" in killed.stderr and "ended by a signal" in killed.stderr


@needs_counting
def test_a_command_that_cannot_run_leaves_no_result(wakeline, tmp_path):
    (tmp_path / "text").write_text("x")
    for name, status in ("./absent", 127), ("./text", 126):
        done = wakeline("stat", "-o", "counts", "--", name, status=status)
        assert f"cannot run {name}" in done.stderr
        assert not (tmp_path / "counts").exists()


@needs_counting
def test_results_go_to_a_file_that_stat_reads_again(wakeline, tmp_path):
    done = wakeline("stat", "-j", "-o", "counts", "-e", "faults", "--", "false", status=1)
    lines = [line for line in (tmp_path / "counts").read_text().split("\n") if line[:1] == "{"]
    assert "counter-value" not in done.stderr and len(lines) == 1
    (row,) = wakeline.csv("stat", "counts")
    assert row["value"] == float(json.loads(lines[0])["counter-value"]) > 0


@needs_counting
def test_intervals_add_up_and_the_last_has_its_own_length(wakeline):
    *intervals, total = count(
        wakeline, "-e", "task-clock", "-I", "100", "--timeout", "250", "--summary", "--", *SPIN
    )
    ends = [row["time_ns"] for row in intervals]
    assert ends[0] >= 10**8 and ends[-1] >= 25 * 10**7
    assert sum(row["value"] for row in intervals) == pytest.approx(total["value"])
    for row, begin in zip(intervals, [0, *ends]):
        if row["status"] == "counted":
            share = row["value"] * 1e6 / (row["time_ns"] - begin)
            assert row["metric_value"] == pytest.approx(share)


@needs_counting
def test_a_sleeping_command_is_not_counted_and_is_ended_after_the_last_interval(wakeline):
    rows = count(wakeline, "-e", "faults", "-I20", "--interval-count", "20", "sleep", "600")
    assert len(rows) == 20
    # On a loaded machine, the command may start in any of them.
    assert [(row["status"], row["value"]) for row in rows].count(("not counted", None)) >= 10


@needs_counting
def test_repeats_give_the_mean_and_its_error(wakeline, tmp_path):
    code = "import os; n = len(os.listdir()); open(str(n), 'w'); " + touch(PAGES).replace(
        str(PAGES * mmap.PAGESIZE), f"(n + 1) * {PAGES * mmap.PAGESIZE}"
    )
    (row,) = count(wakeline, "-r", "3", "-e", "faults", "--", *python(code))
    rest = values(wakeline, "-e", "faults", "--", *python("import os; " + touch(0)))["faults"]
    assert len(list(tmp_path.iterdir())) == 3
    assert row["value"] - rest == pytest.approx(2 * PAGES, abs=100)
    assert row["variance_pct"] == pytest.approx(100 * PAGES / 3**0.5 / row["value"], rel=0.05)


@needs_counting
def test_delay_leaves_the_start_out(wakeline):
    assert values(wakeline, "-e", "faults", "-D", "60000", "--", *python(""))["faults"] in (0, None)


WORKER = f"""
import os, sys, threading
def work():
    print(threading.get_native_id(), flush=True)
    input()
    {touch(PAGES)}
threading.Thread(target=work).start()
"""


@needs_counting
@pytest.mark.parametrize("option", ["-p", "-t"])
def test_a_running_task_is_counted_until_it_ends(wakeline, start, option):
    worker = start(python(WORKER))
    tid = int(worker.stdout.readline())
    target = f"{worker.pid},{worker.pid}" if option == "-p" else tid
    options = ["--per-thread", "-e", "faults", "-I", "10", "--summary", "--format", "csv"]
    stat = start(wakeline.command("stat", option, target, *options))
    begun = stat.stderr.readline() + stat.stderr.readline()
    worker.stdin.write("go\n")
    worker.stdin.flush()
    rows = [row for row in parse_csv(begun + stat.stderr.read()) if row["time_ns"] is None]
    assert stat.wait() == 0
    totals = {int(row["scope"].rpartition("-")[2]): row["value"] for row in rows}
    assert set(totals) == ({tid, worker.pid} if option == "-p" else {tid})
    assert totals[tid] == pytest.approx(PAGES, abs=200)


@needs_counting
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_the_counts_are_given(wakeline, start, number):
    command = wakeline.command("stat", "-r", "0", "sh", "-c", "echo; exec sleep 600")
    stat = start(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    stat.stdout.readline()
    stat.send_signal(number)
    assert "page-faults" in stat.stderr.read()
    assert stat.wait() == 128 + number


@needs_counting
def test_an_interrupt_leaves_a_watched_process_alone(wakeline, start):
    sleeper = start(["sleep", "600"])
    stat = start(wakeline.command("stat", "-x,", "-I10", "-e", "faults", "-p", sleeper.pid))
    stat.stderr.readline()
    stat.send_signal(signal.SIGINT)
    assert stat.wait() == 0 and sleeper.poll() is None


@needs_counting
@pytest.mark.parametrize("hard", [200, 40])
def test_the_file_limit_is_raised_but_not_for_the_command(wakeline, start, hard):
    command = wakeline.command("stat", "-e", ",".join(["faults"] * 60), "sh", "-c", "ulimit -n")
    stat = start(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (30, hard)))
    output, said = stat.communicate()
    if hard > 60:
        assert (stat.returncode, output, said.count(" faults")) == (0, "30\n", 60)
    else:
        assert (stat.returncode, output) == (1, "") and "ulimit -Hn" in said


@needs_counting
def test_without_privilege_only_user_mode_is_counted(wakeline):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []

    def run(*args):
        command = drop + wakeline.command("stat", *args, "true")
        return subprocess.run(command, capture_output=True, text=True, env=wakeline.env)

    assert "user mode only" in run().stderr
    assert re.fullmatch(r"\d+,,faults:u,.*\n", run("-x,", "-e", "faults").stderr)
    refused = run("-e", "faults:k")
    assert refused.returncode == 1 and "no permission to count faults:k" in refused.stderr


@needs_counting
def test_each_d_adds_events(wakeline):
    sets = [set(values(wakeline, *d, "true")) for d in ([], ["-d"], ["-d", "-d"], ["-ddd"])]
    assert {"task-clock", "page-faults", "cycles", "branch-misses"} <= sets[0]
    assert [len(after - before) for before, after in zip(sets, sets[1:])] == [4, 6, 2]


@needs_counting
def test_names_and_modifiers_are_encoded_as_the_kernel_defines(wakeline, sysfs):
    user = "exclude_kernel exclude_hv"
    events = "ref-cycles:u, dTLB-store-misses:u,r1a8:uh,{cs,faults/name=mine/}:u,mem:0x1000/8:w:u"
    assert encodings(wakeline, events) == [
        ("ref-cycles:u", 0, 9, 0, user),
        ("dTLB-store-misses:u", 3, 3 | 1 << 8 | 1 << 16, 0, user),
        ("r1a8:uh", 4, 0x1A8, 0, "exclude_kernel"),
        ("cs:u", 1, 3, 0, user),
        ("mine", 1, 2, 0, user + " (grouped with the one before)"),
        ("mem:0x1000/8:w:u", 5, 0, 0x1000, user),
    ]


@needs_counting
def test_terms_fill_the_bits_of_their_formats(wakeline, sysfs):
    formats = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18"}
    files = {f"format/{term}": bits for term, bits in formats.items()}
    files |= {"format/ldlat": "config1:4-19", "events/loads": "event=0xcd,umask=0x1,ldlat=3"}
    sysfs("odd", 4000, files)
    events = "odd/event=0x1c2,umask=3,edge/u,odd/ldlat=9,loads/u,LOADS:u,odd/r12,name='a,b'/u"
    assert [row[:4] for row in encodings(wakeline, events)] == [
        ("odd/event=0x1c2,umask=3,edge/u", 4000, 1 << 32 | 1 << 18 | 0x3C2, 0),
        ("odd/ldlat=9,loads/u", 4000, 0x1CD, 0x90),
        ("LOADS:u", 4000, 0x1CD, 0x30),
        ("a,b", 4000, 0x12, 0),
    ]
    assert count(wakeline, "-e", "loads", "true")[0]["status"] == "not supported"


@needs_counting
def test_aliases_have_scales_and_units_and_a_pmus_units_add_up(wakeline, sysfs):
    for unit in 0, 1:
        alias = {"events/got": FAULTS, "events/got.scale": "2.5e-1", "events/got.unit": "MiB"}
        sysfs(f"uncore_box_{unit}", 1, alias)
    rows = count(wakeline, "-e", "faults,uncore_box_1/got/,box/got/,got", "true")
    faults = rows[0]["value"]
    assert [(row["value"], row["unit"]) for row in rows[1:]] == [
        (faults / 4, "MiB"),
        (faults / 2, "MiB"),
        (faults / 2, "MiB"),
    ]


@needs_counting
def test_a_hybrid_machine_counts_on_each_kind_of_core(wakeline, sysfs):
    sysfs("cpu_atom", 4010, {"cpus": "1"})
    sysfs("cpu_core", 4004, {"cpus": "0"})
    found = encodings(wakeline, "{cycles,instructions}:u,r3c:u,cpu_atom/branches/u,cs:u")
    assert [(*row[:3], "grouped" in row[4]) for row in found] == [
        ("cpu_atom/cycles/u", 0, 4010 << 32, False),
        ("cpu_atom/instructions/u", 0, 4010 << 32 | 1, True),
        ("cpu_core/cycles/u", 0, 4004 << 32, False),
        ("cpu_core/instructions/u", 0, 4004 << 32 | 1, True),
        ("cpu_atom/r3c/u", 4010, 0x3C, False),
        ("cpu_core/r3c/u", 4004, 0x3C, False),
        ("cpu_atom/branches/u", 0, 4010 << 32 | 4, False),
        ("cs:u", 1, 3, False),
    ]


@needs_counting
def test_a_group_counts_without_its_unsupported_leader(wakeline, sysfs):
    sysfs("odd", 4000, {})
    counts = values(wakeline, "-e", "{odd/event=1/,minor-faults,task-clock},faults", "true")
    assert counts["odd/event=1/"] is None
    assert counts["minor-faults"] == pytest.approx(counts["faults"], abs=10)
    assert 0 < counts["task-clock"] < 1000


@needs_counting
def test_libpfm4_names(wakeline):
    counts = values(wakeline, "-e", "perf::PERF_COUNT_SW_PAGE_FAULTS,faults", "true")
    assert counts["perf::PERF_COUNT_SW_PAGE_FAULTS"] == counts["faults"] > 0


@needs_counting
def test_tracepoints_and_globs(wakeline):
    if not os.access("/sys/kernel/tracing/events/sched", os.R_OK) or os.getuid():
        pytest.skip("tracepoints need root and a mounted tracefs")
    counts = values(wakeline, "-e", "sched:sched_process_f[o]*", "sh", "-c", "(:); (:); (:); :")
    assert counts == {"sched:sched_process_fork": 3}


@pytest.mark.parametrize(
    "args, complaint",
    [
        ("-e nonesuch", "event 'nonesuch': neither the kernel nor libpfm4"),
        ("-e cs,,faults", "a name is missing"),
        ("-e {cs,faults", "needs a closing }"),
        ("-e {cs,{faults}}", "cannot hold another"),
        ("-e cs}", "unexpected '}'"),
        ("-e odd/event=1", "need a closing /"),
        ("-e odd/event=256/", "event is at most 0xff"),
        ("-e odd/mask=1/", "its terms are event, config"),
        ("-e odd/event=1/z", "the modifiers are"),
        ("-e even/event=1/", "no such PMU"),
        ("-A", "need -a or -C"),
        ("--per-thread", "needs threads that exist already"),
        ("-p 1x", "'1x' is not a process id"),
        ("-p 1 -t 1", "choose one target"),
        ("-r 2 -I 10", "either --repeat or"),
        ("--interval-count 2", "needs -I"),
        ("-I 9000000000000000000", "up to a year"),
        ("-i saved.csv", "either a saved file or"),
    ],
)
def test_a_mistake_is_refused_before_the_command_runs(wakeline, sysfs, tmp_path, args, complaint):
    sysfs("odd", 4000, {})
    assert complaint in wakeline("stat", *args.split(), "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_a_saved_file_is_told_from_a_command(wakeline, tmp_path):
    for name in "saved", "true":
        (tmp_path / name).write_text("76,,page-faults,817359,100.00,,\n")
        (tmp_path / name).chmod(0o755)
    for name in "saved", "./saved", "./true":
        assert parse_csv(wakeline("stat", name, "--format", "csv").stdout)[0]["value"] == 76
    assert "both a file and a program" in wakeline("stat", "true", status=2).stderr
    (tmp_path / "saved").chmod(0o644)
    assert "is not a program" in wakeline("stat", "-I", "10", "saved", status=2).stderr


def test_saved_text_is_never_run(wakeline, tmp_path):
    (tmp_path / "res.txt").write_text("touch ran\n76,,page-faults,817359,100.00,,\n")
    (tmp_path / "notes").write_text("touch ran\n")
    for name in "res.txt", "notes":
        (tmp_path / name).chmod(0o755)
    for words in ["./res.txt"], ["--", "./res.txt"], ["./notes"]:
        assert "is not a program" in wakeline("stat", "-e", "cycles", *words, status=2).stderr
    assert not (tmp_path / "ran").exists()


@needs_counting
@pytest.mark.parametrize("failing", ["1", "3", "5", "1|2", "1|4"])
def test_runs_that_fail_are_left_out_of_the_mean(wakeline, tmp_path, failing):
    script = f"echo >>runs; case $(wc -l <runs) in {failing}) exit 3;; esac; sleep 0.03"
    done = wakeline("stat", "-r", "5", "--", "sh", "-c", script, status=3)
    failed = len(failing.split("|"))
    assert f"({5 - failed} runs)" in done.stderr and f"{failed} of 5 runs failed" in done.stderr
    assert float(re.search(r"([\d.]+) \+- [\d.]+ seconds time elapsed", done.stderr)[1]) >= 0.03


@needs_counting
def test_a_run_that_a_signal_ends_is_the_last(wakeline, tmp_path):
    script = "echo >>runs; [ $(wc -l <runs) != 3 ] || kill -KILL $$"
    done = wakeline("stat", "-r", "5", "--", "sh", "-c", script, status=137)
    assert "(2 runs)" in done.stderr and "1 of 3 runs failed" in done.stderr


@needs_counting
def test_runs_that_all_end_alike_are_averaged(wakeline):
    done = wakeline("stat", "-r", "3", "--", "false", status=1)
    assert "(3 runs)" in done.stderr and "every run failed" in done.stderr

"""wakeline record with a mock perf. tools/lab/recipes/record.sh runs it with the real one."""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from addendum_support import split_addendum
from samples_support import HERE, mapped, sample, write

TASKS = {"sched:sched_switch"} | {f"sched:sched_process_{e}" for e in ("fork", "exec", "exit")}
WHY = TASKS | set(
    """sched:sched_waking sched:sched_wakeup_new sched:sched_migrate_task irq:irq_handler_entry
    irq:irq_handler_exit irq:softirq_entry irq:softirq_exit timer:hrtimer_expire_entry
    timer:hrtimer_expire_exit block:block_rq_issue block:block_rq_complete net:net_dev_queue
    net:netif_receive_skb tcp:tcp_probe sock:inet_sock_set_state""".split()
)
KERNEL = WHY | {"sched:sched_wakeup", "syscalls:sys_enter_read"}
INITIAL_PID_NAMESPACE = 0xEFFFFFFC
SWITCH = "sched:sched_switch/call-graph=fp/"
SAMPLES = "cpu-clock/period=10101010,call-graph=fp,name=cpu-clock/I"
DEFAULT = WHY - {"sched:sched_switch"} | {SWITCH, SAMPLES}
COUNTERS = "{" + SWITCH + ",cycles,instructions}:S"


@pytest.fixture
def sysfs(wakeline, tmp_path_factory):
    root = tmp_path_factory.mktemp("sys")
    (root / "kernel/tracing").mkdir(parents=True)
    wakeline.env["SYSFS_PATH"] = str(root)
    return root


@pytest.fixture(autouse=True)
def perf(wakeline, recorded, sysfs, tmp_path_factory):
    """Puts the mock first on PATH. Call the result to describe another machine."""
    program = tmp_path_factory.mktemp("bin") / "perf"
    mock = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("mock_perf.py"))])
    program.write_text(f'#!/bin/sh\nexec {mock} "$@"\n')
    program.chmod(0o755)
    wakeline.env["PATH"] = f"{program.parent}:{wakeline.env['PATH']}"
    wakeline.env.pop("SUDO_UID", None)

    def describe(
        tracepoints=KERNEL,
        refuses=(),
        opens_as=None,
        writes="chain-full",
        status=0,
        also_creates=None,
        runs_command=False,
    ):
        """`opens_as` gives what perf records in an event's place; None is nothing."""
        machine = {
            "tracepoints": sorted(tracepoints),
            "refuses": refuses,
            "opens_as": opens_as or {},
            "writes": writes and str(recorded / "perf" / f"{writes}.data"),
            "status": status,
            "also_creates": also_creates,
            "runs_command": runs_command,
        }
        (wakeline.folder / "perf.json").write_text(json.dumps(machine))
        (sysfs / "kernel/tracing/available_events").write_text("\n".join(tracepoints))

    describe()
    return describe


@pytest.fixture
def pmu(sysfs):
    """pmu("name", type, {"file": "text"}) adds a PMU to a machine that has none."""

    def add(name, type, files=None):
        for file, text in ({"type": type} | (files or {})).items():
            path = sysfs / "bus/event_source/devices" / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return add


def planned(wakeline, *args):
    """perf's arguments in a real recording, and what wakeline says."""
    done = wakeline("record", "--force", *args, "--", "true")
    return json.loads((wakeline.folder / "perf.args").read_text()), done.stderr


def dry_run(wakeline, *args):
    done = wakeline("record", "--dry-run", *args)
    assert not recordings(wakeline)
    return shlex.split(done.stdout), done.stderr


def values(command, option):
    return [value for word, value in zip(command, command[1:]) if word == option]


def recordings(wakeline):
    return sorted(path.name for path in wakeline.folder.glob("*.data*"))


def test_the_default_is_the_why_preset_on_the_whole_system(wakeline):
    command, notes = dry_run(wakeline)
    assert command[:2] == ["perf", "record"]
    assert {"-a", "--all-cgroups", "--namespaces", "--buildid-mmap"} <= set(command)
    assert sorted(values(command, "-e")) == sorted(DEFAULT)
    assert values(command, "-k") == ["monotonic"]
    assert values(command, "-o") == ["perf.data"]
    assert values(command, "-m")[0].endswith("M")
    assert notes == ""


@pytest.mark.parametrize(
    "preset, events",
    [("tasks", TASKS), ("why", DEFAULT), ("counters", DEFAULT - {SWITCH} | {COUNTERS})],
)
def test_presets(wakeline, preset, events):
    assert set(values(planned(wakeline, "--preset", preset)[0], "-e")) == events


def test_system_calls_leave_perfs_own_out(wakeline, perf):
    calls = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
    perf(tracepoints=KERNEL | set(calls))
    command, _ = dry_run(wakeline, "--syscalls")
    assert [command[command.index(call) + 1] for call in calls] == ["--exclude-perf"] * 2


def test_stacks_are_taken_at_switches_and_wakings(wakeline):
    command, _ = dry_run(wakeline, "--stacks")
    assert [event for event in values(command, "-e") if "call-graph" in event] == [
        SWITCH,
        SAMPLES,
        "sched:sched_waking/call-graph=fp/",
    ]
    assert "--buildid-mmap" in command


def test_an_old_kernel_is_asked_only_for_what_it_has(wakeline, perf):
    lacks = {"sched:sched_waking", "tcp:tcp_probe"}
    perf(tracepoints=KERNEL - lacks, refuses=["--all-cgroups", "--no-bpf-event"])
    command, notes = planned(wakeline)
    assert set(values(command, "-e")) == DEFAULT - lacks | {"sched:sched_wakeup"}
    assert {"--all-cgroups", "--no-bpf-event", "--namespaces"} & set(command) == {"--namespaces"}
    assert "lacks tcp:tcp_probe." in notes and "Cgroups are not recorded" in notes


@pytest.mark.parametrize(
    "refused, note",
    [(SAMPLES, "not sampled"), ("--buildid-mmap", ""), ("regs", "Locks")],
)
def test_each_kind_of_evidence_is_given_up_alone(wakeline, perf, refused, note):
    whole, _ = planned(wakeline)
    if refused == "regs":
        registers = {"x86_64": "di,si,dx", "aarch64": "x0,x1,x2"}.get(os.uname().machine)
        refused = f"--user-regs={registers or pytest.skip('no registers are recorded here')}"
    perf(refuses=[refused])
    command, notes = planned(wakeline)
    assert {word for word in set(whole) ^ set(command) if ".part-" not in word} == {refused}
    assert note in notes


def test_a_dry_run_opens_no_events_and_goes_by_sysfs(wakeline, pmu):
    args = "--preset", "counters", "--perf-freq"
    command, notes = dry_run(wakeline, *args)
    assert set(values(command, "-e")) == DEFAULT and "Counters are not recorded" in notes
    pmu("cpu", 4)
    pmu("msr", 9, {"events/tsc": "event=0"})
    assert COUNTERS[:-3] + ",msr/tsc/GH}:S" in dry_run(wakeline, *args)[0]
    assert not (wakeline.folder / "perf.calls").exists()


def test_a_dry_run_where_tracefs_is_not_mounted(wakeline, sysfs):
    (sysfs / "kernel/tracing/available_events").unlink()
    events = values(dry_run(wakeline, "--", "true")[0], "-e")
    assert set(events) == (DEFAULT if os.geteuid() == 0 else {"dummy:u"})


def test_trials_leave_no_file(wakeline, perf, tmp_path_factory):
    folder = wakeline.env["TMPDIR"] = str(tmp_path_factory.mktemp("trials"))
    perf(refuses=["--namespaces"], opens_as={"cycles": None})
    planned(wakeline, "--preset", "counters")
    assert not os.listdir(folder)


@pytest.mark.parametrize(
    "args, group",
    [
        ("--preset counters", "{" + SWITCH + ",PMU/cycles/,PMU/instructions/}:S"),
        ("--perf-freq", "{PMU/cycles/,PMU/ref-cycles/,msr/tsc/GH,msr/aperf/GH,msr/mperf/GH}:S"),
    ],
)
def test_each_kind_of_core_has_its_own_group(wakeline, pmu, args, group):
    pmu("cpu_core", 4, {"cpus": "0-3"})
    pmu("cpu_atom", 10, {"cpus": "4-7"})
    pmu("uncore_imc", 11, {"cpumask": "0"})
    events = values(planned(wakeline, *args.split())[0], "-e")
    groups = [group.replace("PMU", name) for name in ("cpu_atom", "cpu_core")]
    assert [event for event in events if event not in DEFAULT] == groups
    assert (SWITCH in events) == ("sched:" not in group)


def test_one_core_pmu_is_not_named(wakeline, pmu):
    pmu("armv8_pmuv3", 8, {"cpus": "0-3"})
    assert COUNTERS in planned(wakeline, "--preset", "counters")[0]


def test_what_the_recording_lacks_is_told_and_the_next_command_works(wakeline, perf):
    perf(writes="chain-switch")
    errors = planned(wakeline, "--perf-freq")[1]
    assert re.search("could not open .*sched:sched_waking", errors)
    assert wakeline(*shlex.split(errors.split("next: wakeline ")[1])).stdout
    perf()
    assert "could not open" not in planned(wakeline, "--preset", "tasks")[1]


@pytest.mark.parametrize(
    "machine",
    [
        {"refuses": ["cycles"]},
        {"opens_as": {"cycles": None, "instructions": None}},
        {"opens_as": {"instructions": None}},
    ],
)
def test_a_machine_without_counters_records_the_rest(wakeline, perf, machine):
    perf(**machine)
    command, notes = planned(wakeline, "--preset", "counters")
    assert set(values(command, "-e")) == DEFAULT
    assert "Counters are not recorded" in notes


def test_buffers_shrink_to_what_may_be_locked(wakeline, perf):
    perf(refuses=["32M", "16M", "8M", "4M"])
    assert values(planned(wakeline)[0], "-m") in (["2M"], ["1M"])
    perf(refuses=["-m"])
    command, notes = planned(wakeline)
    assert "-m" not in command and "ulimit -l" in notes


def test_a_chosen_buffer(wakeline):
    assert values(dry_run(wakeline, "--buffer", "256M")[0], "-m") == ["256M"]


@pytest.mark.parametrize("duration, seconds", [("10", "10"), ("1.5", "1.5"), ("250ms", "0.25")])
def test_duration(wakeline, duration, seconds):
    assert dry_run(wakeline, "--duration", duration)[0][-3:] == ["--", "sleep", seconds]


def test_arguments_reach_the_workload_unchanged(wakeline):
    workload = ["echo", "two words", "$(touch x.data)", "it's", "", "*", "-o", "--dry-run", "a\nb"]
    assert dry_run(wakeline, "--", *workload)[0][-len(workload):] == workload
    wakeline("record", "--", *workload)
    args = json.loads((wakeline.folder / "perf.args").read_text())
    assert args[args.index("--") + 1:] == workload
    assert recordings(wakeline) == ["perf.data"]


def test_options_after_the_command_are_the_commands(wakeline):
    assert dry_run(wakeline, "echo", "--stacks")[0][-3:] == ["--", "echo", "--stacks"]


@pytest.mark.parametrize(
    "machine",
    [{"tracepoints": []}, {"refuses": ["-a"]}, {"opens_as": {SWITCH: None}}],
)
def test_without_privilege_only_the_command_is_followed(wakeline, perf, machine):
    perf(**machine)
    command, notes = planned(wakeline)
    assert "--switch-events" in command and "-a" not in command
    assert values(command, "-e") == ["dummy:u"]
    assert "who woke them" in notes and "sudo" in notes

    errors = wakeline("record", "-f", "--duration", "1", status=1).stderr
    assert "sudo" in errors and "wakeline record -- COMMAND" in errors


def test_command_only(wakeline):
    command, _ = dry_run(wakeline, "--command-only", "--", "true")
    assert "--switch-events" in command and "-a" not in command


def test_when_nothing_may_be_recorded(wakeline, perf):
    perf(refuses=["-a", "--switch-events"])
    errors = wakeline("record", "--", "true", status=1).stderr
    assert "perf_event_paranoid" in errors and "No permission for --switch-events." in errors
    assert not recordings(wakeline)


@pytest.mark.parametrize("name", ["chain-full", "chain-callchains", "make-full"])
def test_compressing_keeps_every_event_for_perf_and_for_us(wakeline, perf, recorded, name):
    perf(writes=name)
    command, _ = planned(wakeline)
    original, ours = recorded / f"perf/{name}.data", wakeline.folder / "perf.data"
    assert "-z" not in command and recordings(wakeline) == ["perf.data"]
    assert len(split_addendum(ours.read_bytes())[0]) < original.stat().st_size / 2
    assert stat.S_IMODE(ours.stat().st_mode) == 0o600
    no_spool = {"TMPDIR": str(wakeline.folder / "absent")}
    assert wakeline("dump", ours, env=no_spool).stdout == wakeline("dump", original).stdout
    assert "threads" in wakeline.json("info", ours)[0]["snapshot"]
    real_perf = shutil.which("perf") or pytest.skip("no perf")
    script = [real_perf, "script", "-f", "-F", "cpu,time,event"]
    expected = subprocess.check_output([*script, "-i", original])
    assert subprocess.check_output([*script, "-i", ours]) == expected != b""


def test_a_perf_without_zstd_gets_a_plain_file(wakeline, perf, recorded):
    perf(refuses=["-z"])
    assert "ten times as large" in planned(wakeline)[1]
    own, _ = split_addendum((wakeline.folder / "perf.data").read_bytes())
    assert own == (recorded / "perf/chain-full.data").read_bytes()


def test_it_ends_with_the_size_the_losses_and_the_next_command(wakeline, recorded):
    done = wakeline("record", "--preset", "tasks", "-o", "my run.data", "--", "true")
    original = (recorded / "perf/chain-full.data").read_bytes()
    whole = (wakeline.folder / "my run.data").read_bytes()
    assert split_addendum(whole)[0] == original
    assert f"{len(whole) / 1000:.1f}" in done.stderr
    assert "no events lost" in done.stderr
    assert "wakeline why 'my run.data'" in done.stderr
    assert done.stdout == ""


def test_losses_are_reported_with_the_remedy(wakeline, perf):
    perf(writes="messaging-lost")
    errors = wakeline("record", "--", "true").stderr
    assert "1253 events lost" in errors and "--buffer" in errors


def test_an_earlier_recording_is_replaced_only_by_force_and_success(wakeline, perf):
    earlier = wakeline.folder / "perf.data"
    earlier.write_text("earlier")
    assert "--force" in wakeline("record", "--", "true", status=1).stderr

    perf(writes=None, status=255)
    wakeline("record", "--force", "--", "true", status=1)
    assert earlier.read_text() == "earlier"
    assert recordings(wakeline) == ["perf.data"]

    perf()
    wakeline("record", "--force", "--", "true")
    assert earlier.read_bytes().startswith(b"PERFILE2")


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_recording(wakeline, perf):
    perf(also_creates="perf.data")
    errors = wakeline("record", "--", "true", status=1).stderr
    other, draft = recordings(wakeline)
    assert (wakeline.folder / other).read_text() == "someone else's"
    assert draft in errors


def test_force_replaces_only_a_plain_file(wakeline):
    os.mkfifo(wakeline.folder / "pipe")
    wakeline("record", "--force", "-o", "pipe", "--", "true", status=1)
    assert (wakeline.folder / "pipe").is_fifo()


def test_a_failing_workload_is_still_a_recording(wakeline, perf):
    perf(status=3)
    assert "status 3" in wakeline("record", "--", "true").stderr
    assert recordings(wakeline) == ["perf.data"]


def test_what_a_killed_perf_wrote_is_kept(wakeline, perf):
    perf(writes="chain-killed", status=255)
    assert "--formats-from" in wakeline("record", "--", "true").stderr
    assert recordings(wakeline) == ["perf.data"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_cleanly(wakeline, stop):
    with subprocess.Popen(
        wakeline.command("record"),
        cwd=wakeline.folder,
        env=wakeline.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as recorder:
        assert recorder.stdout.readline() == "recording\n"
        recorder.send_signal(stop)
        _, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0
    assert "Ctrl-C" in errors and "signal" not in errors
    assert recordings(wakeline) == ["perf.data"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_the_recording_is_the_users(wakeline):
    wakeline("record", "--", "true", env={"SUDO_UID": "1234", "SUDO_GID": "2345"})
    status = (wakeline.folder / "perf.data").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 2345, 0o600)


@pytest.mark.parametrize(
    "args, status, named",
    [
        ("--preset everything", 2, "everything"),
        ("--duration soon", 2, "soon"),
        ("--duration 0", 2, "--duration"),
        ("--duration 1 -- true", 2, "timeout"),
        ("--buffer lots", 2, "lots"),
        ("--command-only", 2, "needs a command"),
        ("-o - -- true", 2, "-o FILE"),
        ("-- no-such-program", 1, "no-such-program"),
        ("-o nowhere/x.data -- true", 1, "nowhere/x.data"),
    ],
)
def test_refusals(wakeline, args, status, named):
    assert named in wakeline("record", *args.split(), status=status).stderr
    assert not recordings(wakeline)


def test_without_perf(wakeline):
    errors = wakeline("record", env={"PATH": str(wakeline.folder)}, status=1).stderr
    assert "linux-perf" in errors


MSR = "msr/tsc/GH,msr/aperf/GH,msr/mperf/GH"


@pytest.mark.parametrize(
    "preset, lacks, group",
    [
        ("why", [], f"{{cycles,ref-cycles,{MSR}}}:S"),
        ("why", ["ref-cycles"], f"{{cycles,{MSR}}}:S"),
        ("why", ["ref-cycles", *MSR.split(",")], "{cycles,cpu-clock}:S"),
        ("counters", MSR.split(",")[1:], COUNTERS[:-3] + ",ref-cycles,msr/tsc/GH}:S"),
        ("tasks", ["cycles", "ref-cycles"], f"{{cpu-clock,{MSR}}}:S"),
    ],
)
@pytest.mark.parametrize("drops", [False, True])
def test_perf_freq_adds_one_group_of_what_the_machine_has(
    wakeline, perf, drops, preset, lacks, group
):
    perf(opens_as=dict.fromkeys(lacks)) if drops else perf(refuses=lacks)
    command, notes = planned(wakeline, "--perf-freq", "--preset", preset)
    assert [event for event in values(command, "-e") if "{" in event] == [group]
    assert "--buildid-mmap" in command
    missing = ", ".join(lacks).replace("GH", "")
    assert f"cannot count {missing} here" in notes if lacks else "cannot count" not in notes


def test_a_timer_in_place_of_cycles_is_not_taken_for_them(wakeline, perf):
    perf(opens_as={"cycles": "cpu-clock", "ref-cycles": None})
    command, notes = planned(wakeline, "--perf-freq")
    assert f"{{cpu-clock,{MSR}}}:S" in command and "cannot count cycles" in notes


def test_perf_freq_takes_no_samples_that_would_read_nothing(wakeline, perf):
    perf(refuses=["cycles", "ref-cycles", *MSR.split(",")])
    command, notes = planned(wakeline, "--perf-freq")
    assert set(values(command, "-e")) == DEFAULT - {SAMPLES} and "next: wakeline why" in notes


def added(wakeline, kind, *command):
    """The lines of one kind in the addendum of a new recording."""
    wakeline("record", "--force", "--", *(command or ["true"]))
    _, lines = split_addendum((wakeline.folder / "perf.data").read_bytes())
    return [line[1:] for line in lines if line[0] == kind]


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.fixture
def later(perf, tmp_path_factory):
    """Has the mock run the command, and write a trace that begins at boot and outlasts it."""
    trace = tmp_path_factory.mktemp("later") / "long.data"
    write(trace, [sample(1, 0x10), sample(10**18, 0x10)], hostname=HERE)
    perf(writes=trace.with_suffix(""), runs_command=True)


def test_cgroups_with_limits_are_listed_with_what_their_counters_gained(wakeline, sysfs, later):
    stat = "usage_usec {}\nnr_periods {}\nnr_throttled {}\nthrottled_usec {}"
    root, after = sysfs / "fs/cgroup", sysfs / "after"
    fill(root, {
        "cgroup.controllers": "cpu memory",
        "free/cpu.max": "max 100000",
        "free/memory.max": "max",
        "a/web/cpu.max": "20000 100000",
        "a/web/cpu.stat": stat.format(100, 10, 5, 70),
    })
    fill(after, {
        "a/web/cpu.stat": stat.format(400, 30, 12, 95),
        "new/memory.high": 4096,
        "new/memory.events": "low 1\nhigh 8\nmax 2\noom 9\noom_kill 1",
    })
    rows = added(wakeline, "cgroup", "cp", "-r", f"{after}/.", root)
    assert [" ".join(row[:5] + row[7:]) for row in rows] == [
        "/a/web 20000000 100000000 -1 -1 300000 20 7 25000 -1 -1 -1",
        "/new -1 -1 4096 -1 -1 -1 -1 -1 8 2 1",
    ]


def test_an_io_max_is_listed_if_it_was_reached(wakeline, sysfs, later):
    stat = "8:0 rbytes=0 wbytes={0} rios=0 wios=9\n8:16 rbytes={0} wbytes={0} rios=9 wios=9"
    root, after = sysfs / "fs/cgroup", sysfs / "after"
    fill(root, {
        "cgroup.controllers": "io",
        "batch/io.max": f"8:16 rbps={10**15} wbps=1000 riops=1 wiops=max",
        "batch/io.stat": stat.format(5000),
    })
    fill(after, {"batch/io.stat": stat.format(3_605_000)})
    rows = added(wakeline, "io-limit", "mv", after / "batch/io.stat", root / "batch")
    assert rows == [["/batch", "wbps", "1000", str(3600 * 10**9)]]


def io_limits_after_writing(wakeline, sysfs, disks, new_limit):
    """The command adds 10 MB to the line of `disks`, and then changes 8:16's wbps from 1000."""
    root, after = sysfs / "fs/cgroup", sysfs / "after"
    for folder, limit, written in (root, 1000, 0), (after, new_limit, 10**7):
        fill(folder, {
            "cgroup.controllers": "io",
            "batch/io.max": f"8:16 rbps=max wbps={limit} riops=max wiops=max",
            "batch/io.stat": f"{disks} rbytes=0 wbytes={written} rios=0 wios=9",
        })
    moved = (after / "batch" / name for name in ("io.stat", "io.max"))
    return added(wakeline, "io-limit", "mv", *moved, root / "batch")


@pytest.mark.parametrize("disks, count", [("7:0 8:16", 1), ("8:16 7:0", 0), ("8:16 258:16", 0)])
def test_a_line_of_io_stat_counts_for_its_last_disk(wakeline, sysfs, later, disks, count):
    """Some kernels do not end the line of a disk that has had no request."""
    rows = io_limits_after_writing(wakeline, sysfs, disks, 1000)
    assert rows == [["/batch", "wbps", "1000", str(10**13)]] * count


def test_a_lowered_io_max_is_not_reached_by_earlier_writes(wakeline, sysfs, later):
    assert "500" not in [row[2] for row in io_limits_after_writing(wakeline, sysfs, "8:16", 500)]


def test_cgroups_of_version_1_and_disks(wakeline, sysfs, later):
    stat = "nr_periods {}\nnr_throttled {}\nthrottled_time {}"
    root, after = sysfs / "fs/cgroup", sysfs / "after"
    fill(root, {
        "cpu/cpu.cfs_quota_us": -1,
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "cpu/web/cpu.cfs_quota_us": 5000,
        "cpu/web/cpu.cfs_period_us": 10000,
        "cpu/web/cpu.stat": stat.format(1, 1, 100),
        "memory/web/memory.limit_in_bytes": 8192,
        "memory/web/memory.failcnt": 3,
    })
    fill(after, {"cpu/web/cpu.stat": stat.format(9, 4, 350), "memory/web/memory.failcnt": 5})
    [row] = added(wakeline, "cgroup", "cp", "-r", f"{after}/.", root)
    assert " ".join(row[:5] + row[7:]) == "/web 5000000 10000000 -1 8192 -1 8 3 250 -1 2 -1"

    (sysfs / "dev/block").mkdir(parents=True)
    (sysfs / "dev/block/259:1").symlink_to("../../devices/pci/nvme0n1/nvme0n1p1")
    assert added(wakeline, "disk") == [["259", "1", "nvme0n1p1"]]


@pytest.mark.skipif(
    os.stat("/proc/self/ns/pid").st_ino != INITIAL_PID_NAMESPACE,
    reason="in a PID namespace, no threads are listed",
)
def test_only_a_thread_that_never_woke_is_stuck(wakeline, later):
    secret = "--password=hunter2"
    start = ["nice", "-n", "19", "sh", "-c", "while echo; do read x || exit; done", secret]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | {"KEY": secret})
    with subprocess.Popen(start, **pipes) as quiet, subprocess.Popen(start, **pipes) as woken:
        assert quiet.stdout.readline() and woken.stdout.readline()
        stuck = added(wakeline, "stuck", "sh", "-c", f"echo >/proc/{woken.pid}/fd/0")
        content = (wakeline.folder / "perf.data").read_bytes()
    states = {int(row[0]): row[2:4] for row in stuck}
    assert states[quiet.pid] == ["sh", "S"] and woken.pid not in states
    assert f"thread\t{quiet.pid}\t{quiet.pid}\tsh\t0\t0\t19\t".encode() in content
    assert b"hunter2" not in content


def test_a_recording_names_its_addresses_once_their_file_is_gone(wakeline, perf, tmp_path):
    program, base = tmp_path / "program", 0x400000
    source = "int first(void) { return 1; } int main(void) { return first(); }"
    build = ["gcc", "-no-pie", f"-Wl,--build-id=0x{'ab' * 20},-Ttext-segment={base:#x}"]
    subprocess.run([*build, "-xc", "-", "-o", program], input=source, text=True, check=True)
    listed = subprocess.check_output(["nm", program], text=True)
    address = int(re.search(r"(\w+) T first", listed)[1], 16)
    records = [mapped(1, program, base, 0x10000, build_id="ab" * 20), sample(2, address + 1)]
    perf(writes=write(tmp_path / "made.data", records).with_suffix(""))
    assert [row[2] for row in added(wakeline, "function")] == ["first"]
    program.unlink()
    done = wakeline("report", "perf.data")
    assert "[.] first" in done.stdout and "symbols" not in done.stderr


def test_a_recording_outlasts_a_failure_to_add_to_it(wakeline, recorded):
    original = (recorded / "perf/chain-full.data").read_bytes()
    done = subprocess.run(
        wakeline.command("record", "--", "true"),
        cwd=wakeline.folder,
        env=wakeline.env,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [len(original) + 9] * 2),
    )
    assert done.returncode == 0 and "no snapshot or names: cannot write" in done.stderr
    assert (wakeline.folder / "perf.data").read_bytes() == original


def test_a_commands_own_recording_tells_nothing_of_other_threads(wakeline, recorded):
    wakeline("record", "--command-only", "--", "true")
    original = (recorded / "perf/chain-full.data").read_bytes()
    assert (wakeline.folder / "perf.data").read_bytes() == original

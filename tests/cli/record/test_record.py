"""wakeline record with a mock perf. tools/lab/recipes/record.sh runs it with the real one."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

TASKS = {"sched:sched_switch"} | {f"sched:sched_process_{e}" for e in ("fork", "exec", "exit")}
WHY = TASKS | set(
    """sched:sched_waking sched:sched_wakeup_new sched:sched_migrate_task irq:irq_handler_entry
    irq:irq_handler_exit irq:softirq_entry irq:softirq_exit timer:hrtimer_expire_entry
    timer:hrtimer_expire_exit block:block_rq_issue block:block_rq_complete net:net_dev_queue
    net:netif_receive_skb tcp:tcp_probe sock:inet_sock_set_state""".split()
)
KERNEL = WHY | {"sched:sched_wakeup", "syscalls:sys_enter_read"}
INITIAL_PID_NAMESPACE = 0xEFFFFFFC
COUNTERS = "{sched:sched_switch,cycles,instructions}:S"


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
    ):
        """`opens_as` gives what perf records in an event's place; None is nothing."""
        machine = {
            "tracepoints": sorted(tracepoints),
            "refuses": refuses,
            "opens_as": opens_as or {},
            "writes": writes and str(recorded / "perf" / f"{writes}.data"),
            "status": status,
            "also_creates": also_creates,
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
    assert {"-a", "--all-cgroups", "--namespaces"} <= set(command)
    assert sorted(values(command, "-e")) == sorted(WHY)
    assert values(command, "-k") == ["monotonic"]
    assert values(command, "-o") == ["perf.data"]
    assert values(command, "-m")[0].endswith("M")
    assert notes == ""


@pytest.mark.parametrize(
    "preset, events",
    [("tasks", TASKS), ("why", WHY), ("counters", WHY - {"sched:sched_switch"} | {COUNTERS})],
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
        "sched:sched_switch/call-graph=fp/",
        "sched:sched_waking/call-graph=fp/",
    ]
    assert "--no-buildid" not in command


def test_an_old_kernel_is_asked_only_for_what_it_has(wakeline, perf):
    lacks = {"sched:sched_waking", "tcp:tcp_probe"}
    perf(tracepoints=KERNEL - lacks, refuses=["--all-cgroups", "--no-bpf-event"])
    command, notes = planned(wakeline)
    assert set(values(command, "-e")) == WHY - lacks | {"sched:sched_wakeup"}
    assert {"--all-cgroups", "--no-bpf-event", "--namespaces"} & set(command) == {"--namespaces"}
    assert "lacks tcp:tcp_probe." in notes and "Cgroups are not recorded" in notes


def test_a_dry_run_opens_no_events_and_goes_by_sysfs(wakeline, pmu):
    args = "--preset", "counters", "--perf-freq"
    command, notes = dry_run(wakeline, *args)
    assert set(values(command, "-e")) == WHY and "Counters are not recorded" in notes
    pmu("cpu", 4)
    pmu("msr", 9, {"events/tsc": "event=0"})
    assert COUNTERS[:-3] + ",msr/tsc/GH}:S" in dry_run(wakeline, *args)[0]
    assert not (wakeline.folder / "perf.calls").exists()


def test_a_dry_run_where_tracefs_is_not_mounted(wakeline, sysfs):
    (sysfs / "kernel/tracing/available_events").unlink()
    events = values(dry_run(wakeline, "--", "true")[0], "-e")
    assert set(events) == (WHY if os.geteuid() == 0 else {"dummy:u"})


def test_trials_leave_no_file(wakeline, perf, tmp_path_factory):
    folder = wakeline.env["TMPDIR"] = str(tmp_path_factory.mktemp("trials"))
    perf(refuses=["--namespaces"], opens_as={"cycles": None})
    planned(wakeline, "--preset", "counters")
    assert not os.listdir(folder)


@pytest.mark.parametrize(
    "args, group",
    [
        ("--preset counters", "{sched:sched_switch,PMU/cycles/,PMU/instructions/}:S"),
        ("--perf-freq", "{PMU/cycles/,PMU/ref-cycles/,msr/tsc/GH,msr/aperf/GH,msr/mperf/GH}:S"),
    ],
)
def test_each_kind_of_core_has_its_own_group(wakeline, pmu, args, group):
    pmu("cpu_core", 4, {"cpus": "0-3"})
    pmu("cpu_atom", 10, {"cpus": "4-7"})
    pmu("uncore_imc", 11, {"cpumask": "0"})
    events = values(planned(wakeline, *args.split())[0], "-e")
    groups = [group.replace("PMU", name) for name in ("cpu_atom", "cpu_core")]
    assert [event for event in events if event not in WHY] == groups
    assert ("sched:sched_switch" in events) == ("sched:" not in group)


def test_one_core_pmu_is_not_named(wakeline, pmu):
    pmu("armv8_pmuv3", 8, {"cpus": "0-3"})
    assert COUNTERS in planned(wakeline, "--preset", "counters")[0]


def test_what_the_recording_lacks_is_told_and_the_next_command_works(wakeline, perf):
    perf(writes="chain-switch")
    errors = planned(wakeline, "--perf-freq")[1]
    assert re.search("could not open .*sched:sched_waking", errors)
    assert wakeline(*shlex.split(errors.split("next: wakeline ")[1])).stdout
    perf()
    assert "could not open" not in planned(wakeline)[1]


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
    assert set(values(command, "-e")) == WHY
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
    [{"tracepoints": []}, {"refuses": ["-a"]}, {"opens_as": {"sched:sched_switch": None}}],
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


def test_it_ends_with_the_size_the_losses_and_the_next_command(wakeline, recorded):
    done = wakeline("record", "-o", "my run.data", "--", "true")
    original = (recorded / "perf/chain-full.data").read_bytes()
    assert (wakeline.folder / "my run.data").read_bytes() == original
    assert f"{len(original) / 1000:.1f}" in done.stderr
    assert "no events lost" in done.stderr
    thread = "--thread 1009 " * (os.stat("/proc/self/ns/pid").st_ino == INITIAL_PID_NAMESPACE)
    assert f"wakeline why {thread}'my run.data'" in done.stderr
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
    assert "--no-buildid" not in command
    missing = ", ".join(lacks).replace("GH", "")
    assert f"cannot count {missing} here" in notes if lacks else "cannot count" not in notes


def test_a_timer_in_place_of_cycles_is_not_taken_for_them(wakeline, perf):
    perf(opens_as={"cycles": "cpu-clock", "ref-cycles": None})
    command, notes = planned(wakeline, "--perf-freq")
    assert f"{{cpu-clock,{MSR}}}:S" in command and "cannot count cycles" in notes


def test_perf_freq_takes_no_samples_that_would_read_nothing(wakeline, perf):
    perf(refuses=["cycles", "ref-cycles", *MSR.split(",")])
    command, notes = planned(wakeline, "--perf-freq")
    assert set(values(command, "-e")) == WHY and "next: wakeline why" in notes

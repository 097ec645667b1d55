"""Plain `why` where work, a lock or I/O is not what it seems."""

import re

import pytest
from findings_support import call_and_reply, causes, cells, contend, findings, first, near, sampled
from programs import (
    FUTEX,
    MS,
    POLL,
    READ,
    SECOND,
    WAIT,
    Channel,
    Lock,
    Program,
    Sleep,
    forever,
    fsync,
    nap,
)
from recording import Recording
from scene import US, A

RCU_SOFTIRQ = 9


@pytest.mark.parametrize(
    "stack, samples, percent",
    [
        ("| pthread_spin_lock update main", 6, 60),
        ("do_sched_yield __x64_sys_sched_yield | update main", 9, 90),
        ("native_queued_spin_lock_slowpath _raw_spin_lock __x64_sys_write | update main", 5, 50),
        ("| pthread_spin_lock update main", 1, None),
        ("_raw_spin_lock __x64_sys_write | update main", 9, None),
        ("| update with_spinlock main", 9, None),
    ],
)
def test_spinning_is_not_called_work(wakeline, tmp_path, stack, samples, percent):
    program = Program()

    def main():
        for number in range(90):
            program.cpu_sample(program.now, A, stack if number % 10 < samples else "| update main")
            yield 10 * MS

    program.start("app", main(), is_command=True)
    text = " ".join(wakeline("why", program.play(tmp_path)).stdout.split())
    assert ("its own work" in text) == ("probably spinning" not in text) == (percent is None)
    assert percent is None or f"{percent}% of that was probably spinning" in text


@pytest.mark.parametrize("samples", [1, 6])
def test_a_collectors_functions_are_taken_together(wakeline, tmp_path, samples):
    program = Program()
    collector = ["runtime.scanobject", "runtime.gcDrain", "runtime.sweepone"] * 2
    functions = (collector[:samples] + ["main.update"] * 10)[:10]

    def main():
        for function in functions * 9:
            program.cpu_sample(program.now, A, f"| {function}")
            yield 10 * MS

    program.start("app", main(), is_command=True)
    line = wakeline("why", program.play(tmp_path)).stdout.splitlines()[0]
    assert ("60% of that collecting garbage" if samples == 6 else "in main.update") in line


@pytest.mark.parametrize(
    "pid, function, is_lock", [(A, "run_loop", False), (A, "take_lock", True), (None, "rest", True)]
)
def test_threads_that_end_each_others_polls(wakeline, tmp_path, pid, function, is_lock):
    program = Program()
    contend(program, Lock(program, "turn", stack=f"{POLL} | {function}"), nap(3 * MS), pid=pid)
    assert ("lock" in causes(wakeline, program.play(tmp_path))) == is_lock


def test_spinning_for_a_kernel_lock_is_waiting_for_it(wakeline, tmp_path):
    program = Program()
    spins = "osq_lock rwsem_down_write_slowpath down_write write_file __x64_sys_write | save main"
    program.start("writer", sampled(program, spins, spins, spins, "| save main"))
    trace = program.play(tmp_path)
    assert cells(first(wakeline, trace), "cause", "on", "blocking_ns") == (
        "lock", "write_file", near(750 * MS * US)
    )
    assert "100% of that was spinning" in wakeline("why", trace).stdout


def test_a_barrier_that_is_slow_to_wake_is_no_lock(wakeline, tmp_path):
    program, arrived = Program(), []

    def worker(number):
        for turn in range(1, 1000):
            yield 12 * MS if turn % 4 == number else 6 * MS
            if len(arrived) < 3:
                arrived.append(program.current)
                yield Sleep(f"{FUTEX} | solve main", (program.variable("gate"), WAIT, 8 * turn))
                continue
            waiting, arrived[:] = arrived[:], []
            for tid in waiting:
                program.rouse(tid)
                yield 1500

    for number in range(4):
        program.start(f"solver-{number}", worker(number))
    assert "lock" not in causes(wakeline, program.play(tmp_path))


@pytest.mark.parametrize("step, cause", [(nap(20 * MS), "sleep"), (fsync(20 * MS), "disk")])
def test_io_that_a_daemon_serves_leads_to_what_that_does(wakeline, tmp_path, step, cause):
    program = Program()
    requests = Channel(program, "next_request", f"{READ} |")

    def reader():
        while True:
            yield 100
            requests.put(program.current)
            yield Sleep("io_schedule filemap_read __x64_sys_read | load main", state="D")

    def daemon():
        while True:
            tid = yield from requests.get()
            yield step
            with program.irq(program.now, 9, "eth0"):
                pass
            program.rouse(tid)

    program.start("daemon", daemon(), pid=None)
    program.start("reader", reader(), pid=None)
    assert {row["cause"] for row in findings(wakeline, program.play(tmp_path))} == {cause}


@pytest.mark.parametrize("caller, is_disk", [("nfs_file_read", False), ("xfs_file_read", True)])
def test_io_on_another_hosts_files_is_not_a_disks(wakeline, tmp_path, caller, is_disk):
    program = Program()
    stack = f"io_schedule filemap_read {caller} __x64_sys_read | load main"
    program.start("reader", forever(100, Sleep(stack, timeout=20 * MS, state="D")))
    assert (first(wakeline, program.play(tmp_path))["cause"] == "disk") == is_disk


def test_a_grace_period_is_named(wakeline, tmp_path):
    scene = Recording({A: "app"})
    scene.run(0, A)
    for start in range(10, 900 * MS, 30 * MS):
        scene.sleep(start, A, "D", "__wait_rcu_gp synchronize_rcu __x64_sys_close | main")
        with scene.softirq(start + 29 * MS, 0, RCU_SOFTIRQ):
            scene.waking(start + 29 * MS, 0, A)
        scene.run(start + 29 * MS, A)
    text = wakeline("why", scene.close(900 * MS, tmp_path)).stdout
    assert "for grace periods of the kernel's RCU" in text.splitlines()[0]


SUSPEND = "sigsuspend __x64_sys_rt_sigsuspend | on_signal"


@pytest.mark.parametrize(
    "idles, parks, bystander, is_pause",
    [
        (nap(200 * MS), SUSPEND, False, True),
        (nap(200 * MS), f"{FUTEX} | on_signal", False, True),
        (nap(200 * MS), SUSPEND, True, False),
        (Sleep(f"{FUTEX} | next_job"), f"{FUTEX} | await_all", False, False),
    ],
    ids=["sigsuspend", "futex", "another runs on", "fork and join"],
)
def test_stop_the_world_pauses(wakeline, tmp_path, idles, parks, bystander, is_pause):
    program = Program()
    others = [
        program.start(name, forever(idles, 50, Sleep(parks), 50))
        for name in ("handler", "handler", "logger")
    ]

    def collector():
        while True:
            for length in 10 * MS, 60 * MS:
                yield length
                for tid in others:
                    program.rouse(tid)
                    yield 20

    program.start("collector", collector())
    if bystander:
        program.start("packer", forever(10 * MS))
    trace = program.play(tmp_path)
    text = " ".join(wakeline("why", trace).stdout.split())
    assert text.startswith("1. collector") and ("stop-the-world" in text) == is_pause
    assert not is_pause or "14 times, for up to 60." in text
    assert not is_pause or causes(wakeline, trace) == {"work"}


@pytest.mark.parametrize("pause, held, cause", [(60 * MS, 100, "work"), (10 * MS, 60 * MS, "lock")])
def test_a_lock_that_is_held_across_a_pause(wakeline, tmp_path, pause, held, cause):
    """Each of five threads collects in its turn. Two are parked, and two wait for the heap."""
    program = Program()
    heap, tids = Lock(program, "heap_lock"), []

    def collect(parked):
        yield 300
        yield pause
        for tid in parked:
            program.rouse(tid)
            yield 20
        yield held

    def worker(number):
        for turn in range(100):
            role = (number - turn) % 5
            yield nap((turn + 1) * 80 * MS - program.now + 100 * role)
            if role == 0:
                parked = [tids[(number + step) % 5] for step in (1, 2)]
                yield from heap.hold_through("allocate", collect(parked))
            elif role <= 2:
                yield Sleep(SUSPEND)
            else:
                yield from heap.hold("allocate", 50)

    tids += [program.start("script", worker(number)) for number in range(5)]
    trace = program.play(tmp_path, 4 * SECOND)
    rows = findings(wakeline, trace)
    assert rows[0]["cause"] == cause
    locks = [row["on"] for row in rows if row["cause"] == "lock"]
    assert locks == ["heap_lock"] * (cause == "lock")
    assert cause == "lock" or "stop-the-world" in wakeline("why", trace).stdout.splitlines()[0]


def test_the_kernels_spin_locks_are_not_put_down_to_another_thread(wakeline, tmp_path):
    program = Program()
    spins = "native_queued_spin_lock_slowpath _raw_spin_lock __x64_sys_write | save main"
    program.start("app", sampled(program, spins, "| save main"), is_command=True)
    line = wakeline("why", program.play(tmp_path)).stdout.splitlines()[0]
    assert line.endswith("probably spinning for locks in the kernel.")


def test_the_part_of_a_locks_waits_behind_a_disk_is_set_against_all(wakeline, tmp_path):
    program = Program()
    lock = Lock(program, "log_lock")

    def worker():
        while True:
            yield 100
            yield from lock.hold("append", fsync(15 * MS), 5 * MS)

    for _ in range(4):
        program.start("worker", worker())
    text = " ".join(wakeline("why", program.play(tmp_path)).stdout.split())
    whole = re.search(r"That is 7[4-6]% of the (\S+ s) that they waited for the lock", text)[1]
    assert f"waited {whole} for the lock log_lock" in text


def test_namesakes_are_not_said_to_wait_for_themselves(wakeline, tmp_path):
    program = Program()
    for _ in range(2):
        call_and_reply(program, ("piper", "piper"), READ, 2 * MS, 2 * MS)
    assert "while other piper threads waited" in wakeline("why", program.play(tmp_path)).stdout


@pytest.mark.parametrize("threads", [1, 3])
def test_nobody_is_said_to_wait_for_an_idle_sleep(wakeline, tmp_path, threads):
    program = Program()
    for _ in range(threads):
        program.start("ticker", forever(10, nap(30 * MS)))
    text = wakeline("why", program.play(tmp_path), "--all").stdout
    assert "slept on a timer" in text and "waited" not in text


def test_people_see_the_first_findings_waits_first(wakeline, tmp_path):
    program = Program()
    program.start("ticker", forever(10, nap(MS)), pid=None)
    logger = program.start("logger", forever(MS, fsync(30 * MS)), pid=None)
    trace = program.play(tmp_path)
    assert wakeline("why", trace, "--waits").stdout.splitlines()[1].split()[0] == str(logger)
    assert findings(wakeline, trace, "--waits")[0]["comm"] == "ticker"

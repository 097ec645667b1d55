"""Plain `why` on programs whose bottleneck is known, and on healthy ones that resemble them."""

import re

import pytest
from programs import (
    FUTEX,
    LOCK_PI,
    MS,
    POLL,
    READ,
    SECOND,
    WAIT,
    WAIT_BITSET,
    Channel,
    Lock,
    Program,
    Sleep,
    forever,
    fsync,
    nap,
)
from recording import Recording
from scene import US, A, B, C, Scene
from script import BLOCK_SOFTIRQ

with_and_without_stacks = pytest.mark.parametrize("stacks", [True, False], ids=["stacks", "bare"])


def findings(wakeline, trace, *options):
    return wakeline.csv("why", trace, *options)


def first(wakeline, trace):
    rows = findings(wakeline, trace)
    assert rows, "no finding"
    return rows[0]


def cells(row, *columns):
    return tuple(row[column] for column in columns)


def causes(wakeline, trace):
    return {row["cause"] for row in findings(wakeline, trace)}


def near(nanoseconds, within=0.02):
    return pytest.approx(nanoseconds, rel=within)


# Locks.


def contend(program, lock, inside, workers=4, outside=500, state="S", pid=A):
    def worker():
        while True:
            yield outside
            yield from lock.hold("refresh", inside, state=state)

    for number in range(workers):
        program.start(f"worker-{number}", worker(), pid)


def hot_mutex(program):
    contend(program, Lock(program, "cache_lock"), nap(3 * MS, "fetch"))


@pytest.mark.parametrize("futex", [(WAIT, 2), (WAIT_BITSET, 2), (WAIT_BITSET, 3), (LOCK_PI, 0)])
def test_a_mutex_is_named_with_its_holders_doing(wakeline, tmp_path, futex):
    program = Program()
    contend(program, Lock(program, "cache_lock", futex), nap(3 * MS, "fetch"))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in", "waiters", "evidence", "state", "holder_in") == (
        "lock", "cache_lock", "refresh", "worker-*", "seen", "timer", "fetch"
    )
    assert row["blocking_ns"] == near(program.slept_in("refresh")) and row["most_waiters"] == 3


def test_without_stacks_a_lock_is_inferred(wakeline, tmp_path):
    program = Program(stacks=False, snapshot=False)
    hot_mutex(program)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "waiters", "evidence") == ("lock", "worker-*", "inferred")
    assert row["blocking_ns"] == near(program.slept_in("refresh"))


def test_a_futex_of_any_value_is_a_lock_if_its_waiters_hand_it_on(wakeline, tmp_path):
    program = Program()
    contend(program, Lock(program, "latch", (WAIT, 77), f"{FUTEX} |"), 3 * MS)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "evidence") == ("lock", "latch", "inferred")
    assert row["blocking_ns"] == near(program.slept_in("refresh"))


@pytest.mark.parametrize("futex", [(WAIT, 0), (WAIT_BITSET, 0)])
def test_a_lock_that_parks_each_waiter_on_a_futex_of_its_own(wakeline, tmp_path, futex):
    """As the locks of language runtimes do."""
    program = Program()
    lock = Lock(program, "unused", futex)

    def worker(number):
        while True:
            yield 500
            lock.arguments = (0x7000 + 256 * number, *futex)
            yield from lock.hold("refresh", 3 * MS)

    lock.stack = f"{FUTEX} | park raw_mutex_lock_slow"
    for number in range(4):
        program.start(f"worker-{number}", worker(number))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "waiters") == ("lock", "worker-*")
    assert row["blocking_ns"] == near(program.slept_in("refresh"))


@pytest.mark.parametrize(
    "kernel, state, on",
    [
        ("locks_lock_inode_wait __x64_sys_flock", "S", None),
        ("fcntl_setlk __x64_sys_fcntl", "S", None),
        ("do_semtimedop __x64_sys_semtimedop", "S", None),
        ("rwsem_down_write_slowpath down_write do_unlinkat __x64_sys_unlink", "D", "do_unlinkat"),
        ("__mutex_lock mutex_lock fdget_pos __x64_sys_write", "D", "fdget_pos"),
    ],
)
def test_locks_of_the_kernels_making(wakeline, tmp_path, kernel, state, on):
    program = Program()
    contend(program, Lock(program, "set", stack=f"{kernel} |"), 3 * MS, state=state, pid=None)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "in") == ("lock", "refresh") and (not on or on in row["on"])
    assert row["blocking_ns"] == near(program.slept_in("refresh"))


def test_two_mutexes_are_two_findings_in_order(wakeline, tmp_path):
    program = Program()
    contend(program, Lock(program, "lesser"), 3 * MS, workers=2)
    contend(program, Lock(program, "greater"), 3 * MS, workers=4)
    rows = findings(wakeline, program.play(tmp_path))
    assert [cells(row, "on", "most_waiters") for row in rows] == [("greater", 3), ("lesser", 1)]


@pytest.mark.parametrize("futex", [(WAIT, 2), (WAIT_BITSET, 0)], ids=["mutex", "semaphore"])
def test_a_lock_among_threads_of_several_names(wakeline, tmp_path, futex):
    program = Program()
    lock = Lock(program, "table_lock", futex, f"{FUTEX} |")

    def thread():
        while True:
            yield 500
            yield from lock.hold("refresh", nap(3 * MS))

    for name in "reader", "writer", "janitor":
        program.start(name, thread())
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on") == ("lock", "table_lock")
    assert row["blocking_ns"] == near(program.slept_in("refresh"))


def test_readers_behind_a_slow_writer(wakeline, tmp_path):
    """The writer never waits, and wakes all readers at once."""
    program, waiting = Program(), []
    arguments = (program.variable("index_lock") + 8, WAIT_BITSET, 3)

    def writer():
        while True:
            yield nap(40 * MS, "rebuild")
            while waiting:
                program.rouse(waiting.pop())

    def reader():
        while True:
            yield MS
            waiting.append(program.current)
            yield Sleep(f"{FUTEX} | pthread_rwlock_rdlock look_up main", arguments)

    program.start("indexer", writer())
    for number in range(4):
        program.start(f"query-{number}", reader())
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in", "comm") == ("lock", "index_lock", "look_up", "indexer")
    assert row["blocking_ns"] == near(program.slept_in("look_up"))


@pytest.mark.parametrize("offset, shown", [(0, ""), (0x30, "+0x30")])
def test_a_lock_in_a_variable_of_cpp_is_demangled(wakeline, tmp_path, offset, shown):
    program = Program()
    lock = Lock(program, "_ZN5store5cacheE")
    lock.arguments = (lock.arguments[0] + offset, *lock.arguments[1:])
    contend(program, lock, nap(3 * MS))
    assert first(wakeline, program.play(tmp_path))["on"] == f"store::cache{shown}"


def test_one_long_wait_for_a_mutex(wakeline, tmp_path):
    program = Program()
    lock = Lock(program, "config_lock")
    program.start("saver", lock.hold("save", nap(800 * MS)))
    program.start("reader", lock.hold("load", 100))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "comm") == ("lock", "config_lock", "saver")
    assert row["blocking_ns"] == near(800 * MS * US)


def test_a_lock_whose_holder_waits_for_the_disk_is_the_disks_doing(wakeline, tmp_path):
    program = Program()
    contend(program, Lock(program, "log_lock"), fsync(10 * MS))
    disk, lock = findings(wakeline, program.play(tmp_path), "--all")[:2]
    assert cells(disk, "cause", "on", "in") == ("disk", "sda", "commit")
    assert disk["blocking_ns"] == near(program.slept_in("commit"))
    assert cells(lock, "cause", "on") == ("lock", "log_lock")


def interpreter_lock(program):
    """Waiters time out every 5 ms, and the holder gives way after 20."""
    waiters, arguments = [], (program.variable("interpreter"), WAIT_BITSET, 0)

    def thread(holds):
        while True:
            if holds:
                yield 20 * MS
                program.rouse(waiters.pop(0))
            holds = True
            waiters.append(tid := program.current)
            while tid in waiters:
                yield Sleep(f"{FUTEX} | pthread_cond_timedwait take_turn main", arguments, 4700)

    for number in range(4):
        program.start("script", thread(number == 0))


@with_and_without_stacks
def test_a_lock_that_is_retried_on_a_timeout_is_one_wait(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    interpreter_lock(program)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on") == ("lock", "interpreter" if stacks else "script")
    assert row["blocking_ns"] == near(3 * SECOND * US, 0.05)


def test_a_deadlock(wakeline, tmp_path):
    program = Program()
    left, right = Lock(program, "left_lock"), Lock(program, "right_lock")

    def thread(own, other):
        own.held = True
        yield 100 * MS
        yield from other.hold("transfer", 1)

    program.start("debit", thread(left, right))
    program.start("credit", thread(right, left))
    rows = findings(wakeline, program.play(tmp_path))
    assert {cells(row, "cause", "on", "waiters", "open") for row in rows} == {
        ("lock", "right_lock", "debit", "true"), ("lock", "left_lock", "credit", "true")
    }
    assert [row["blocking_ns"] for row in rows] == [near(900 * MS * US)] * 2


@pytest.mark.parametrize(
    "state, stack, futex, cause",
    [
        ("D", "io_schedule folio_wait_bit_common __x64_sys_fsync | fsync", (0, 0), "disk"),
        ("D", "rpc_wait_bit_killable __x64_sys_newstat | stat", (0, 0), "unknown"),
        ("S", f"{FUTEX} | pthread_mutex_lock", (WAIT, 2), "lock"),
        ("S", f"{FUTEX} | __lll_lock_wait", (WAIT, 2), "lock"),
        ("S", "locks_lock_inode_wait __x64_sys_flock | flock", (2, 0), "lock"),
        ("S", f"{FUTEX} | pthread_cond_wait", (WAIT_BITSET, 0), None),
        ("S", f"{FUTEX} | pthread_cond_wait", (WAIT_BITSET, 2), None),
        ("S", f"{FUTEX} | runtime.futex", (WAIT, 0), None),
        ("S", f"{POLL} | epoll_wait", (WAIT, 2), None),
    ],
)
def test_a_thread_that_sleeps_throughout(wakeline, tmp_path, state, stack, futex, cause):
    program = Program()
    program.start("ticker", forever(100, nap(100 * MS)))
    program.stuck(500, "hung", state, stack, arguments=(0x7000, *futex))
    rows = findings(wakeline, program.play(tmp_path))
    expected = [(cause, "hung", "true", near(SECOND * US))] if cause else []
    assert [cells(row, "cause", "waiters", "open", "blocking_ns") for row in rows] == expected


def test_a_deadlock_of_a_command_whose_main_thread_joins(wakeline, tmp_path):
    program = Program()
    lock = Lock(program, "lost_lock")
    lock.held = True

    def main():
        yield 10 * MS
        yield from program.join(program.start("worker", lock.hold("transfer", 1)))

    program.start("app", main(), is_command=True)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "open") == ("lock", "lost_lock", "true")


# Healthy programs.


def idle_pool(program, jobs=None, burst=1, relays=False):
    jobs = jobs or Channel(program, "next_job")

    def dispatcher():
        while True:
            yield nap(20 * MS)
            jobs.items.extend([None] * burst)
            jobs.signal()

    def worker():
        while True:
            yield from jobs.get()
            if relays and jobs.items:
                jobs.signal()
            yield MS

    program.start("dispatcher", dispatcher())
    for number in range(4):
        program.start(f"worker-{number}", worker())


def idle_workers_that_wake_each_other(program):
    idle_pool(program, burst=3, relays=True)


def parked_runtime_threads(program):
    idle_pool(program, Channel(program, "stopm", f"{FUTEX} | runtime.futex", (WAIT, 0)), 3, True)


def tickers(program):
    for number, period in enumerate((10 * MS, 10 * MS, 7 * MS, 13 * MS)):
        program.start(f"ticker-{number}", forever(200, nap(period)))


def staggered_tickers(program):
    """Mostly, but by no rule, one of them is awake."""
    for number, period in enumerate((5 * MS, 7 * MS, 11 * MS)):
        program.start(f"ticker-{number}", forever(period // 2, nap(period)))


def heartbeat(program, call=READ):
    beats = Channel(program, "next_beat", f"{call} |")

    def publisher():
        while True:
            yield nap(100 * MS)
            yield 100
            beats.put()

    def subscriber():
        while True:
            yield from beats.get()
            yield 100

    program.start("publisher", publisher(), pid=None)
    program.start("subscriber", subscriber(), pid=None)


def heartbeat_to_an_event_loop(program):
    heartbeat(program, POLL)


def call_and_reply(program, names, call, think, service, pid=None):
    requests = Channel(program, "next_request", f"{call} |")
    replies = Channel(program, "await_reply", f"{call} |")

    def client():
        while True:
            yield think
            requests.put()
            yield from replies.get()

    def server():
        while True:
            yield from requests.get()
            yield service
            replies.put()

    program.start(names[0], client(), pid)
    program.start(names[1], server(), pid)


def idle_server(program):
    call_and_reply(program, ("client", "server"), READ, nap(50 * MS), 200)


def quiet_mutex(program):
    contend(program, Lock(program, "stats_lock"), 20, outside=nap(10 * MS))


def idle_timed_waits(program):
    """A pool whose workers wake from one condition variable only to look at the time."""
    arguments = (program.variable("work_ready"), WAIT_BITSET, 0)
    for number in range(4):
        sleep = Sleep(f"{FUTEX} | pthread_cond_timedwait next_job main", arguments, 50 * MS)
        program.start(f"worker-{number}", forever(20, sleep))


HEALTHY = [
    idle_pool, idle_workers_that_wake_each_other, parked_runtime_threads, tickers,
    staggered_tickers, heartbeat, heartbeat_to_an_event_loop, idle_server, quiet_mutex,
    idle_timed_waits,
]


@with_and_without_stacks
@pytest.mark.parametrize("build", HEALTHY)
def test_a_healthy_program_has_no_finding(wakeline, tmp_path, build, stacks):
    program = Program(stacks=stacks)
    build(program)
    assert findings(wakeline, program.play(tmp_path)) == []


def test_all_shows_the_waiting_for_work(wakeline, tmp_path):
    program = Program()
    heartbeat(program)
    rows = findings(wakeline, program.play(tmp_path), "--all")
    assert sum(row["blocking_ns"] for row in rows) == near(sum(program.slept.values()) * US)


def test_an_idle_thread_whose_counter_stands_at_a_mutexs_value(wakeline, tmp_path):
    """Some condition variables are a counter, which timeouts do not change."""
    program = Program()
    arguments = (program.variable("work_ready"), WAIT_BITSET, 2)
    sleep = Sleep(f"{FUTEX} | condvar_wait_timeout next_job main", arguments, 100 * MS)
    program.start("flusher", forever(20, sleep))
    assert findings(wakeline, program.play(tmp_path)) == []


@with_and_without_stacks
@pytest.mark.parametrize("parties", [2, 4])
def test_a_barrier_is_no_lock(wakeline, tmp_path, stacks, parties):
    program, arrived = Program(stacks=stacks), []

    def worker(number):
        for turn in range(1000):
            yield 9 * MS if turn % parties == number else 3 * MS
            if len(arrived) < parties - 1:
                arrived.append(program.current)
                arguments = (program.variable("barrier"), WAIT, parties * turn)
                yield Sleep(f"{FUTEX} | pthread_barrier_wait solve main", arguments)
            else:
                while arrived:
                    program.rouse(arrived.pop())

    for number in range(parties):
        program.start(f"solver-{number}", worker(number))
    rows = findings(wakeline, program.play(tmp_path))
    if parties == 2 and not stacks:  # Two at a barrier and two at a lock wake each other alike.
        assert rows[0]["cause"] == "work" or rows[0]["evidence"] == "inferred"
    else:
        assert [cells(row, "cause", "comm") for row in rows] == [("work", "solver-*")]


@with_and_without_stacks
@pytest.mark.parametrize("couples", [1, 3])
def test_namesakes_at_the_ends_of_pipes_share_no_lock(wakeline, tmp_path, stacks, couples):
    program = Program(stacks=stacks)
    for _ in range(couples):
        call_and_reply(program, ("piper", "piper"), READ, 2 * MS, 2 * MS)
    assert causes(wakeline, program.play(tmp_path)) == {"work"}


# Queues, work and sleep.


def callers_and_workers(program, callers=8, workers=2, think=100):
    jobs = Channel(program, "next_job")

    def caller(number):
        done = Channel(program, f"await_{number}")
        while True:
            yield think
            jobs.put(done)
            yield from done.get()

    def worker():
        while True:
            done = yield from jobs.get()
            yield 10 * MS
            done.put()

    for number in range(callers):
        program.start(f"caller-{number}", caller(number))
    for number in range(workers):
        program.start(f"exec-{number}", worker())


@with_and_without_stacks
def test_queueing_is_told_from_service(wakeline, tmp_path, stacks):
    """Of eight callers, two are being served at any moment."""
    program = Program(stacks=stacks)
    callers_and_workers(program)
    rows = findings(wakeline, program.play(tmp_path))
    assert [cells(row, "cause", "on", "waiters", "blocking_ns") for row in rows] == [
        ("queue", "exec-*", "caller-*", near(6 * SECOND * US, 0.06)),
        ("work", "exec-*", "caller-*", near(2 * SECOND * US, 0.06)),
    ]


@with_and_without_stacks
def test_a_pool_with_a_worker_for_each_caller_has_no_queue(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    callers_and_workers(program, callers=3, workers=3, think=nap(30 * MS))
    assert causes(wakeline, program.play(tmp_path)) <= {"work"}


def slow_server(program):
    call_and_reply(program, ("client", "server"), READ, 200, 20 * MS)


@with_and_without_stacks
def test_a_client_waits_for_its_servers_work(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    slow_server(program)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "comm", "waiters") == ("work", "server", "client")
    assert row["blocking_ns"] == near(program.slept_in("await_reply"), 0.03)


def bounded_queue(program, producers=1):
    room, items = Channel(program, "await_room"), Channel(program, "next_item")
    room.items.extend([None] * 4)

    def producer():
        while True:
            yield from room.get()
            yield MS
            items.put()

    def consumer():
        while True:
            yield from items.get()
            yield 10 * MS
            room.put()

    for number in range(producers):
        program.start(f"producer-{number}", producer())
    program.start("consumer", consumer())


@with_and_without_stacks
@pytest.mark.parametrize("producers", [1, 4])
def test_producers_at_a_full_queue_wait_for_the_consumer(wakeline, tmp_path, stacks, producers):
    program = Program(stacks=stacks)
    bounded_queue(program, producers)
    row = first(wakeline, program.play(tmp_path))
    assert row["cause"] in ("work", "queue") and row["comm"] == "consumer"


@with_and_without_stacks
def test_a_busy_dispatcher_holds_its_idle_workers_at_no_lock_or_queue(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    jobs = Channel(program, "next_job")

    def dispatcher():
        while True:
            yield 10 * MS
            jobs.put()

    def worker():
        while True:
            yield from jobs.get()
            yield MS

    program.start("dispatcher", dispatcher())
    for number in range(4):
        program.start(f"worker-{number}", worker())
    rows = findings(wakeline, program.play(tmp_path))
    assert {cells(row, "cause", "comm") for row in rows} <= {("work", "dispatcher")}


def test_a_full_pipe_waits_for_its_readers_sleep(wakeline, tmp_path):
    program = Program()

    def reader():
        while True:
            yield nap(20 * MS, "throttle")
            program.rouse(A)

    program.start("writer", forever(100, Sleep("pipe_write __x64_sys_write | emit main")), None)
    program.start("reader", reader(), None)
    trace = program.play(tmp_path)
    row = first(wakeline, trace)
    assert cells(row, "cause", "comm", "in", "waiters") == ("sleep", "reader", "throttle", "writer")
    assert f"a full pipe, which reader ({B}) reads" in wakeline("why", trace).stdout
    assert row["blocking_ns"] == near(program.slept_in("emit"), 0.03)


def sampled(program, *stacks):
    while True:
        for stack in stacks:
            yield 10 * MS
            program.cpu_sample(program.now, program.current, stack)


def test_work_is_placed_by_its_samples(wakeline, tmp_path):
    program = Program()
    stacks = ["| compress main"] * 3 + ["| parse main"]
    program.start("app", sampled(program, *stacks), is_command=True)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "in") == ("work", "compress")


# Memory and disks.


@pytest.mark.parametrize(
    "kernel, on_disk",
    [
        ("schedule_timeout mem_cgroup_handle_over_high exit_to_user_mode_prepare", False),
        ("reclaim_throttle shrink_node try_to_free_pages handle_mm_fault", False),
        ("io_schedule folio_wait_bit_common filemap_fault handle_mm_fault", True),
        ("io_schedule folio_wait_bit_common do_swap_page handle_mm_fault", True),
    ],
)
def test_sleeps_for_memory(wakeline, tmp_path, kernel, on_disk):
    program = Program(cgroups={A: "/mem"})
    sleep = Sleep(f"{kernel} | fill main", timeout=20 * MS, state="D", on_disk=on_disk)
    program.start("app", forever(MS, sleep))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in", "evidence") == ("memory", "/mem", "fill", "seen")
    assert row["blocking_ns"] == near(program.slept_in("fill"))


def test_reclaim_on_the_cpu_shows_in_samples(wakeline, tmp_path):
    program = Program()
    reclaim = "shrink_node try_to_free_pages handle_mm_fault | fill main"
    program.start("app", sampled(program, reclaim, reclaim, reclaim, "| fill main"))
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "blocking_ns") == ("memory", near(750 * MS * US, 0.03))


@pytest.mark.parametrize(
    "cgroup, length, cause",
    [("/mem", 400 * MS, "memory"), ("/", 400 * MS, "unknown"), ("/mem", 200 * MS, "unknown")],
)
def test_without_stacks_only_long_penalties_in_a_cgroup_are_memory_high(
    wakeline, tmp_path, cgroup, length, cause
):
    program = Program(cgroups={A: cgroup}, stacks=False, snapshot=False)
    program.start("app", forever(MS, Sleep(timeout=length, state="D")))
    row = first(wakeline, program.play(tmp_path))
    assert row["cause"] == cause and (cause == "unknown" or row["evidence"] == "inferred")


def slow_disk(program):
    program.start("logger", forever(MS, fsync(30 * MS)), pid=None)


def test_a_read_from_the_disk_is_no_fault(wakeline, tmp_path):
    program = Program()
    stack = "io_schedule folio_wait_bit_common filemap_read __x64_sys_read | load main"
    program.start("app", forever(MS, Sleep(stack, timeout=20 * MS, state="D", on_disk=True)))
    [row] = findings(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on", "in") == ("disk", "sda", "load")
    assert row["blocking_ns"] == near(program.slept_in("load"))


@pytest.mark.parametrize("busy, cause", [(1, "disk"), (700, "work")])
def test_a_journal_passes_the_disks_wait_on_unless_it_is_slow_itself(
    wakeline, tmp_path, busy, cause
):
    scene = Recording({A: "app", B: "jbd2/sda1-8"}, stacks=False)
    scene.run(0, A)
    scene.run(0, B)
    scene.block_issue(1, 1, sector=8)
    scene.sleep(1, B, "D")
    scene.sleep(1, A, "D")
    with scene.softirq((900 - busy) * MS, 1, BLOCK_SOFTIRQ):
        scene.block_complete((900 - busy) * MS, 1, sector=8)
        scene.waking((900 - busy) * MS, 1, B)
    scene.run((900 - busy) * MS, B)
    scene.wake_up(900 * MS, A, by=B)
    row = first(wakeline, scene.close(SECOND, tmp_path))
    assert cells(row, "cause", "blocking_ns") == (cause, near(max(busy, 900 - busy) * MS * US))


@pytest.mark.parametrize("delay, cause", [(MS, "disk"), (200 * MS, "unknown")])
def test_an_endless_sleep_is_the_disks_if_it_follows_a_request(wakeline, tmp_path, delay, cause):
    scene = Recording({A: "app"}, stacks=False)
    scene.run(0, A)
    scene.block_issue(1, 0, sector=8)
    scene.sleep(delay, A, "D")
    row = first(wakeline, scene.close(SECOND, tmp_path))
    assert cells(row, "cause", "open") == (cause, "true")
    assert row["blocking_ns"] == near((SECOND - delay) * US)


@pytest.mark.parametrize("name, counts", [("perf", False), ("trace-cmd", False), ("perform", True)])
def test_the_tracers_own_waits_do_not_count(wakeline, tmp_path, name, counts):
    program = Program()
    program.start(name, forever(MS, fsync(30 * MS)))
    assert causes(wakeline, program.play(tmp_path)) == ({"disk"} if counts else set())


@pytest.mark.parametrize("call, expected", [("sendto", {"network"}), ("accept4", set())])
def test_the_network_holds_up_a_sender_but_no_listener(wakeline, tmp_path, call, expected):
    scene = Recording({A: "app"})
    scene.run(0, A)
    for start in range(1, SECOND - 50 * MS, 50 * MS):
        scene.sleep(start, A, stack=f"wait_woken __x64_sys_{call} | talk main")
        scene.deliver(start + 49 * MS, A, packet=start, device="eth0")
    assert causes(wakeline, scene.close(SECOND, tmp_path)) == expected


@pytest.mark.parametrize(
    "port, size, expected",
    [(5432, 200, {"network"}), (40000, 200, set()), (5432, 66, set())],
    ids=["client", "server", "subscriber"],
)
def test_the_network_holds_up_one_that_asked_a_servers_port(
    wakeline, tmp_path, port, size, expected
):
    """Before each sleep it sends a packet. One of 66 bytes only acknowledges."""
    scene = Scene()
    scene.run(0, A)
    for start in range(1, SECOND, 50 * MS):
        scene.net_send(start, 0, packet=start).fields["len"] = size
        scene.sleep(start, A)
        scene.deliver(start + 49 * MS, A, packet=start + 1, device="eth0")
    probe = f"tcp_probe: src=10.0.0.1:50000 dest=10.0.0.2:{port} mark=0x0 data_len=100"
    trace = tmp_path / "scene.txt"
    trace.write_text(re.sub("(.*)netif_receive_skb.*", rf"\g<0>\n\1{probe}", scene.text()))
    assert causes(wakeline, trace) == expected


# CPUs and quotas.


def share_a_cpu(folder, cgroup, other=None, periods=10, period=100 * MS, limit=None, **facts):
    """A runs for a fifth of each period. Then it is preempted by `other`, or by nothing."""
    scene = Recording(
        {A: "app", B: "other"}, cgroups={A: cgroup, B: "/batch"}, priorities={B: other or 120},
        **facts,
    )
    if limit:
        scene.limit(limit, period // 5, period, periods, periods * period * 4 // 5)
    for start in range(0, periods * period, period):
        scene.switch(start, 0, A, "S" if other and other < 100 else "R")
        if other and other < 100:
            scene.waking(start + period // 5, 0, B)
        scene.switch(start + period // 5, 0, B if other else 0, "R")
    scene.switch(periods * period, 0, A, "S" if other and other < 100 else "R")
    return scene.close(periods * period + 1, folder)


@pytest.mark.parametrize("other", [None, 139, 120], ids=["idle", "nice", "busy"])
@pytest.mark.parametrize("period", [100 * MS, 30 * MS])
def test_a_quota_that_the_snapshot_shows(wakeline, tmp_path, other, period):
    row = first(wakeline, share_a_cpu(tmp_path, "/web/a", other, period=period, limit="/web"))
    assert cells(row, "cause", "on", "waiters", "evidence") == ("quota", "/web", "app", "seen")
    assert row["blocking_ns"] == near(8 * period * US)


@pytest.mark.parametrize("other", [None, 139], ids=["idle", "nice"])
def test_a_quota_is_inferred_without_a_snapshot(wakeline, tmp_path, other):
    row = first(wakeline, share_a_cpu(tmp_path, "/web", other, snapshot=False))
    assert cells(row, "cause", "on", "evidence") == ("quota", "/web", "inferred")
    assert row["blocking_ns"] == near(800 * MS * US)


@pytest.mark.parametrize(
    "cgroup, other, facts",
    [
        ("/web", 9, dict(snapshot=False)),
        ("/", 120, dict(snapshot=False)),
        ("/web", 120, dict()),
        ("/website", 120, dict(limit="/web")),
        ("/web", 120, dict(snapshot=False, period=37 * MS, periods=27)),
    ],
    ids=["real-time hog", "root cgroup", "no limit", "another's limit", "another period"],
)
def test_periodic_contention_is_no_quota(wakeline, tmp_path, cgroup, other, facts):
    rows = findings(wakeline, share_a_cpu(tmp_path, cgroup, other, **facts))
    assert ("quota", "app") not in {cells(row, "cause", "waiters") for row in rows}
    assert cells(rows[0], "cause", "comm", "on", "waiters") == ("cpu", "other", "/batch", "app")
    assert rows[0]["blocking_ns"] == near(800 * MS * US)


@pytest.mark.parametrize("timer, cause", [(89_990, "quota"), (30 * MS, "cpu")])
def test_a_periods_timer_shows_a_quota_if_the_wait_ends_with_it(wakeline, tmp_path, timer, cause):
    scene = Scene()
    scene.switch(0, 0, A)
    scene.switch(10 * MS, 0, B, "R")
    scene.hrtimer_entry(timer, 0)
    scene.hrtimer_exit(timer, 0)
    scene.switch(90 * MS, 0, A, "S")
    scene.waking(100 * MS, 0, B)
    trace = tmp_path / "scene.txt"
    trace.write_text(scene.text().replace("hrtimer_wakeup", "sched_cfs_period_timer"))
    assert cells(first(wakeline, trace), "cause", "blocking_ns") == (cause, near(80 * MS * US))


@pytest.mark.parametrize("priority, expected", [(19, {"cpu"}), (120, set())])
def test_a_brief_delay_matters_to_a_real_time_thread(wakeline, tmp_path, priority, expected):
    scene = Recording({A: "control", B: "hog"}, priorities={A: priority, B: 9})
    scene.switch(0, 0, A)
    scene.switch(MS, 0, B, "R")
    scene.switch(4 * MS, 0, A, "S")
    scene.waking(5 * MS, 0, B, target=1)
    scene.switch(5 * MS, 1, B)
    assert causes(wakeline, scene.close(SECOND, tmp_path)) == expected


def test_real_time_throttling(wakeline, tmp_path):
    scene = Recording({A: "spinner"}, priorities={A: 49})
    for start in range(0, 3 * SECOND, SECOND):
        scene.switch(start, 0, A)
        scene.switch(start + 950 * MS, 0, 0, "R")
    scene.switch(3 * SECOND, 0, A)
    row = first(wakeline, scene.close(3 * SECOND + 1, tmp_path))
    assert cells(row, "cause", "blocking_ns") == ("quota", near(150 * MS * US))


def test_holders_of_a_cpu_add_up_by_name(wakeline, tmp_path):
    """Each cruncher takes less than the one rival does; together they take more."""
    crunchers = range(C, C + 20)
    scene = Recording(
        {A: "app", B: "rival"} | dict.fromkeys(crunchers, "cruncher"),
        cgroups={A: "/web"} | dict.fromkeys(crunchers, "/batch"),
    )
    for turn, tid in enumerate(crunchers):
        for time, holder, state in (0, A, "S"), (10, tid, "R"), (40, B, "S"):
            scene.switch((50 * turn + time) * MS, 0, holder, state)
    scene.switch(SECOND, 0, A, "S")
    row = first(wakeline, scene.close(SECOND + 1, tmp_path))
    assert cells(row, "cause", "comm", "on", "waiters") == ("cpu", "cruncher", "/batch", "app")


@pytest.mark.parametrize("other_is_idle", [True, False])
def test_an_idle_cpu_beside_a_crowded_one_is_pointed_out(wakeline, tmp_path, other_is_idle):
    scene = Scene({A: "left", B: "right", C: "other"})
    scene.run(0, C, cpu=1)
    if other_is_idle:
        scene.sleep(10, C)
    for turn in range(50):
        scene.switch(20 * turn * MS + 20, 0, (A, B)[turn % 2], "R")
    scene.switch(SECOND, 1, 999, "S")
    scene.waking(SECOND, 1, C)
    text = wakeline("why", scene.save(tmp_path)).stdout
    assert "for a CPU" in text and ("Another CPU was idle" in text) == other_is_idle


def test_a_nice_thread_is_meant_to_wait(wakeline, tmp_path):
    scene = Recording({A: "app", B: "indexer"}, priorities={B: 139})
    for start in range(0, SECOND, 70 * MS):
        scene.switch(start, 0, B)
        scene.switch(start + MS, 0, A)
    assert findings(wakeline, scene.close(SECOND, tmp_path)) == []


@pytest.mark.parametrize("name, length, found", [("eth0", 5 * MS, True), ("arch_timer", 50, False)])
def test_interrupts_on_the_commands_cpu(wakeline, tmp_path, name, length, found):
    scene = Recording({A: "perf-exec"})
    scene.run(0, A)
    scene.exec(0, 0, "app")
    for start in range(10, 100 * length * 11 // 10, length * 11 // 10):
        scene.irq_entry(start, 0, 24, name)
        scene.irq_exit(start + length, 0, 24)
    scene.sleep(start + length + 1, A)
    row = first(wakeline, scene.close(start + length + 2, tmp_path))
    assert cells(row, "cause", "on") == (("interrupt", name) if found else ("work", "app"))


# A recorded command.


def disk_beside_a_strangers_lock(program):
    program.start("app", forever(MS, fsync(10 * MS)), is_command=True)
    contend(program, Lock(program, "cache_lock"), 3 * MS, workers=8, pid=B)


def test_what_holds_the_command_up_comes_before_greater_waits(wakeline, tmp_path):
    program = Program()
    disk_beside_a_strangers_lock(program)
    rows = findings(wakeline, program.play(tmp_path))
    assert cells(rows[0], "cause", "waiters") == ("disk", "app")
    [lock] = [row for row in rows if row["cause"] == "lock"]
    assert lock["blocking_ns"] > 5 * rows[0]["blocking_ns"] and lock["on_path_ns"] == 0


def test_a_lock_among_the_commands_threads_that_is_off_its_path(wakeline, tmp_path):
    program = Program()

    def main():
        contend(program, Lock(program, "stats_lock"), 3 * MS)
        yield from program.join(program.start("packer", iter([900 * MS])))

    program.start("app", main(), is_command=True)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "comm", "on_path_ns") == ("work", "packer", near(900 * MS * US))


def timed_benchmark(program, tick=950 * MS):
    def main():
        hot_mutex(program)
        for _ in range(950 * MS // tick):
            yield nap(tick, "time_the_run")
            yield 50

    program.start("bench", main(), is_command=True)


@pytest.mark.parametrize("tick", [950 * MS, 95 * MS])
def test_a_main_thread_that_only_times_the_run_is_not_the_cause(wakeline, tmp_path, tick):
    program = Program()
    timed_benchmark(program, tick)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "on") == ("lock", "cache_lock")


def test_a_command_that_sleeps_between_its_steps_is_held_up_by_that(wakeline, tmp_path):
    program = Program()
    program.start("app", forever(MS, nap(20 * MS, "back_off")), is_command=True)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "in") == ("sleep", "back_off")
    assert row["blocking_ns"] == near(program.slept_in("back_off"), 0.03)


def test_a_main_thread_that_paces_its_workers_is_the_cause(wakeline, tmp_path):
    program = Program()
    jobs = Channel(program, "next_job")

    def worker():
        while True:
            yield from jobs.get()
            yield 3 * MS

    def main():
        program.start("worker", worker())
        for _ in range(45):
            yield nap(20 * MS, "pace")
            jobs.put()

    program.start("app", main(), is_command=True)
    assert cells(first(wakeline, program.play(tmp_path)), "cause", "in") == ("sleep", "pace")


# What holds for every program.

BOTTLENECKS = {
    hot_mutex: "lock", interpreter_lock: "lock", callers_and_workers: "queue", slow_server: "work",
    slow_disk: "disk", disk_beside_a_strangers_lock: "disk", timed_benchmark: "lock",
}


@pytest.mark.parametrize("build", BOTTLENECKS)
def test_the_cache_and_a_saved_graph_give_the_same_findings(wakeline, tmp_path, build):
    program = Program()
    build(program)
    program.stuck(500, "hung", "S", f"{FUTEX} | pthread_mutex_lock", arguments=(64, WAIT, 2))
    assert_alike_from_every_source(wakeline, program.play(tmp_path))


def test_the_cache_and_a_saved_graph_keep_a_quota(wakeline, tmp_path):
    assert_alike_from_every_source(wakeline, share_a_cpu(tmp_path, "/web/a", 120, limit="/web"))


def assert_alike_from_every_source(wakeline, trace):
    wakeline("graph", "--save", "saved", trace, "--cache", "never")
    expected = findings(wakeline, trace, "--cache", "never")
    assert expected and findings(wakeline, "saved") == expected
    assert findings(wakeline, trace, "--cache", "always") == expected
    assert any(path.is_file() for path in wakeline.cache.rglob("*"))
    assert findings(wakeline, trace, "--cache", "always") == expected


@with_and_without_stacks
@pytest.mark.parametrize("build", [*BOTTLENECKS, *HEALTHY])
def test_small_changes_flip_nothing_and_time_is_conserved(wakeline, tmp_path, build, stacks):
    answers = set()
    for seed in range(4):
        program = Program(seed, stacks=stacks)
        build(program)
        trace = program.play(tmp_path)
        rows = findings(wakeline, trace)
        answers.add(cells(rows[0], "cause", "on", "waiters") if rows else (None,))
        # The command's own work is a finding, but no wait.
        waits = [
            row for row in findings(wakeline, trace, "--all", "--top", 0)
            if not (row["cause"] == "work" and row["on_path_ns"])
        ]
        assert sum(row["blocking_ns"] for row in waits) <= (sum(program.slept.values()) + MS) * US
        assert all(row["elapsed_ns"] <= min(row["blocking_ns"], 10**9 + US) for row in waits)
    assert [answer[0] for answer in answers] == [BOTTLENECKS.get(build)]

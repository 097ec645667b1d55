"""Plain `why` on locks."""


import pytest
from findings_support import (
    cells,
    contend,
    findings,
    first,
    hot_mutex,
    interpreter_lock,
    near,
    with_and_without_stacks,
)
from programs import (
    FUTEX,
    LOCK_PI,
    MS,
    POLL,
    SECOND,
    WAIT,
    WAIT_BITSET,
    Lock,
    Program,
    Sleep,
    forever,
    fsync,
    nap,
)
from scene import US, A, C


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


@with_and_without_stacks
def test_a_lock_that_is_retried_on_a_timeout_is_one_wait(wakeline, tmp_path, stacks):
    program = Program(stacks=stacks)
    interpreter_lock(program)
    row = first(wakeline, program.play(tmp_path))
    assert cells(row, "cause", "on") == ("lock", "interpreter" if stacks else "script")
    assert row["blocking_ns"] == near(3 * SECOND * US, 0.05)
    # Each wait takes 60 ms, with timeouts every 4.7 ms.
    assert row["longest_ns"] == pytest.approx(60e6, rel=0.02)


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


def test_time_with_an_unknown_holder_is_not_put_down_to_the_known_one(wakeline, tmp_path):
    """The last wait, of 250 ms, never ends, so nobody is seen to hold the lock."""
    program = Program()
    lock = Lock(program, "table_lock")

    def holder():
        for _ in range(5):
            yield from lock.hold("fill", nap(150 * MS))
            yield 100
        yield nap(SECOND)

    def waiter():
        for _ in range(5):
            yield 200
            yield from lock.hold("look_up", 10)
        yield Sleep(f"{lock.stack} look_up main", lock.arguments)

    program.start("holder", holder())
    program.start("waiter", waiter())
    words = " ".join(wakeline("why", program.play(tmp_path)).stdout.split())
    assert "for 75% of that time" in words


@pytest.mark.parametrize("pids, words", [((None,) * 4, "4 processes"), ((A, A, C, C), "4 threads")])
def test_threads_of_several_processes_are_not_counted_as_processes(wakeline, tmp_path, pids, words):
    program = Program()
    lock = Lock(program, "report", stack="locks_lock_inode_wait __x64_sys_flock |")

    def job():
        while True:
            yield from lock.hold("append", 3 * MS)

    for pid in pids:
        program.start("job", job(), pid)
    assert wakeline("why", program.play(tmp_path)).stdout.startswith(f"1. job ({words})")

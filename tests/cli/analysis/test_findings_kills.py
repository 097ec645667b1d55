"""Plain `why` on waits that end by the doing of a thread that was not their cause."""

import pytest
from findings_support import cells, findings, near
from programs import FUTEX, MS, READ, WAIT_BITSET
from recording import Recording
from scene import US, A, B, C, D

CHILD = "do_wait __x64_sys_wait4 |"
CONNECT = "__inet_stream_connect __x64_sys_connect |"
FILE_LOCK = "locks_lock_inode_wait __x64_sys_flock |"
LIMIT = 2000 * MS


def start_command(name, others=()):
    scene = Recording({A: "perf-exec", **dict(others)})
    scene.existing.append((A, A, "perf-exec"))
    scene.run(0, A)
    scene.exec(0, 0, name)
    return scene


def finish(scene, time, folder):
    scene.finish(time, B, A)
    scene.exit(time + 100, 0)
    scene.sleep(time + 100, A, "Z")
    return scene.close(time + 200, folder)


def under_a_time_limit(folder, stack, works=5 * MS):
    scene = start_command("timeout")
    scene.spawn(100, B, A)
    scene.sleep(200, A, "S", "sigsuspend __x64_sys_rt_sigsuspend |")
    scene.sleep(works, B, "S", f"{stack} fetch main")
    scene.ring(LIMIT, A)
    scene.wake_up(LIMIT + 10, B, by=A)
    scene.sleep(LIMIT + 20, A, "S", CHILD)
    return finish(scene, LIMIT + 100, folder)


@pytest.mark.parametrize(
    "stack, cause", [(CONNECT, "network"), (FILE_LOCK, "lock"), (f"{READ} |", "unknown")]
)
def test_a_time_limit_is_not_what_its_victim_waited_for(wakeline, tmp_path, stack, cause):
    trace = under_a_time_limit(tmp_path, stack)
    [row] = findings(wakeline, trace)
    assert cells(row, "cause", "tid", "in") == (cause, None if cause == "network" else B, "fetch")
    assert row["on_path_ns"] == near(LIMIT * US)
    for options in (), ("--thread", B):
        assert "timeout" not in wakeline("why", trace, *options).stdout.splitlines()[0]


@pytest.mark.parametrize("naps", [40, 1])
@pytest.mark.parametrize("reaps", [True, False])
def test_a_parent_that_sleeps_and_then_kills_a_child(wakeline, tmp_path, naps, reaps):
    scene = start_command("runner")
    scene.spawn(100 * MS, B, A)
    scene.sleep(101 * MS, B, "S", f"{READ} | fetch main")
    for start in range(100 * MS, 100 * MS + LIMIT, LIMIT // naps):
        scene.sleep(start + 100, A, "S", "do_nanosleep __x64_sys_clock_nanosleep |")
        scene.ring(start + LIMIT // naps, A)
    scene.wake_up(100 * MS + LIMIT + 10, B, by=A)
    end = 100 * MS + LIMIT + 100
    if reaps:
        scene.sleep(end - 80, A, "S", CHILD)
        trace = finish(scene, end, tmp_path)
    else:
        scene.exit(end, B - A)
        scene.sleep(end, B, "Z")
        trace = scene.close(end + 200, tmp_path)
    rows = findings(wakeline, trace)
    assert [cells(row, "cause", "tid") for row in rows] == [("unknown", B)]


@pytest.mark.parametrize(
    "works, verb, little", [(1200, "waited", False), (1470, "ran", False), (1800, "ran", True)]
)
def test_a_hang_after_much_work_is_not_little(wakeline, tmp_path, works, verb, little):
    text = wakeline("why", under_a_time_limit(tmp_path, f"{READ} |", works * MS)).stdout
    assert text.startswith(f"1. B ({B}) {verb}") and ("Little else holds" in text) == little


@pytest.mark.parametrize(
    "stack, words",
    [
        ("wait_for_partner fifo_open __x64_sys_openat", "the other end of a FIFO to be opened"),
        ("pipe_write __x64_sys_write", "room in a full pipe"),
        ("sk_stream_wait_memory __x64_sys_sendto", "its peer to take data from a full socket"),
        ("n_tty_read __x64_sys_read", "input from a terminal"),
        ("do_msgrcv __x64_sys_msgrcv", "The trace does not show what for"),
    ],
)
def test_the_stack_of_a_hang_tells_what_it_was_for(wakeline, tmp_path, stack, words):
    text = " ".join(wakeline("why", under_a_time_limit(tmp_path, f"{stack} |")).stdout.split())
    assert words in text and "probably until killed" in text


@pytest.mark.parametrize("stack, is_deadlock", [(FUTEX, True), (READ, False)])
def test_threads_that_all_hang_on_futexes(wakeline, tmp_path, stack, is_deadlock):
    scene = start_command("timeout")
    scene.spawn(100, B, A)
    scene.sleep(200, A, "S", "sigsuspend __x64_sys_rt_sigsuspend |")
    scene.spawn(1000 * MS, C, B, thread=True)
    scene.sleep(1001 * MS, B, "S", f"{FUTEX} | transfer", (0x1000, WAIT_BITSET, 0))
    scene.sleep(1002 * MS, C, "S", f"{stack} | transfer", (0x2000, WAIT_BITSET, 0))
    scene.ring(LIMIT, A)
    for tid in B, C:
        scene.wake_up(LIMIT + 10, tid, by=A)
    scene.sleep(LIMIT + 20, A, "S", CHILD)
    scene.exit(LIMIT + 30, C - A)
    scene.sleep(LIMIT + 30, C, "X")
    line = wakeline("why", finish(scene, LIMIT + 100, tmp_path)).stdout.splitlines()[0]
    assert "until killed" in line and ("as in a deadlock" in line) == is_deadlock


def test_a_parent_that_was_asked_is_waited_for(wakeline, tmp_path):
    scene = start_command("server")
    scene.spawn(100, B, A)
    scene.sleep(200, A, "S", f"{READ} | serve")
    scene.wake_up(MS, A, by=B)
    scene.sleep(MS + 10, B, "S", f"{READ} | fetch")
    scene.sleep(MS + 20, A, "S", "do_nanosleep __x64_sys_clock_nanosleep | serve")
    scene.ring(LIMIT, A)
    scene.wake_up(LIMIT + 10, B, by=A)
    scene.sleep(LIMIT + 20, A, "S", CHILD)
    rows = findings(wakeline, finish(scene, LIMIT + 100, tmp_path))
    assert [cells(row, "cause", "tid") for row in rows] == [("sleep", A)]


@pytest.mark.parametrize(
    "stack, state, words",
    [
        ("percpu_rwsem_wait __percpu_down_read mnt_want_write |", "D", "a frozen file system"),
        (FILE_LOCK, "S", "a file lock"),
    ],
)
def test_a_lock_that_a_new_process_releases(wakeline, tmp_path, stack, state, words):
    """A script takes the lock, sleeps, and then starts the program that gives it up."""
    scene = start_command("copy", {C: "backup"})
    scene.run(0, C)
    scene.sleep(10, C, "S", "do_nanosleep __x64_sys_clock_nanosleep |")
    scene.sleep(100, A, state, stack)
    scene.ring(LIMIT, C)
    scene.spawn(LIMIT + 10, D, C)
    scene.sleep(LIMIT + 20, C, "S", CHILD)
    scene.wake_up(LIMIT + 100, A, by=D)
    scene.finish(LIMIT + 110, D, C)
    trace = scene.close(LIMIT + 200, tmp_path)
    [row] = findings(wakeline, trace)
    assert (row["cause"], row["on_path_ns"]) == ("lock", near(LIMIT * US))
    text = " ".join(wakeline("why", trace).stdout.split())
    assert words in text and f"({D}) released it" in text

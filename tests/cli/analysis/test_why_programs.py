"""How `why` reads the habits of real programs: servers, event loops, retried locks and fsync."""

import pytest
from scene import A, B, C, D, Scene, path, table
from script import BLOCK_SOFTIRQ

READ, ACCEPT, NANOSLEEP, EPOLL_WAIT = 0, 43, 35, 232


def close(scene, folder, time=1001):
    scene.run(time, 99, cpu=9)
    return scene.save(folder)


def sleep_in(scene, time, tid, call):
    scene.tracepoint(time, scene.cpu_of(tid), "sys_exit", id=call)
    scene.tracepoint(time, scene.cpu_of(tid), "sys_enter", id=call)
    scene.sleep(time, tid)


def blockers(wakeline, trace):
    rows = table(wakeline.csv("why", trace, "--by", "thread"), "tid", "state", "blocking_ns")
    return {(tid, state): time for tid, state, time in rows if time}


@pytest.mark.parametrize("call, held", [(ACCEPT, {}), (READ, {(B, "running"): 400})])
def test_a_server_in_accept_is_not_held_up(wakeline, tmp_path, call, held):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    sleep_in(scene, 200, A, call)
    scene.wake_up(600, A, by=B)
    assert blockers(wakeline, close(scene, tmp_path)) == held


def test_the_one_that_accepts_is_the_server_even_if_it_speaks_first(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    sleep_in(scene, 1, A, ACCEPT)
    scene.ring(2, A)
    sleep_in(scene, 10, B, READ)
    sleep_in(scene, 10, A, NANOSLEEP)
    scene.ring(110, A)
    scene.wake_up(110, B, by=A)
    sleep_in(scene, 110, A, READ)
    sleep_in(scene, 110, B, NANOSLEEP)
    scene.ring(900, B)
    scene.wake_up(900, A, by=B)
    assert blockers(wakeline, close(scene, tmp_path)) == {(A, "timer"): 100}


@pytest.mark.parametrize(
    "first, second, end, held",
    [(EPOLL_WAIT, EPOLL_WAIT, 300, 0), (READ, EPOLL_WAIT, 300, 200), (READ, EPOLL_WAIT, 500, 400)],
)
def test_idle_event_loops_do_not_hold_each_other_up(wakeline, tmp_path, first, second, end, held):
    """A's timer makes it wake B, and then B's makes it wake A."""
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    sleep_in(scene, 1, A, first)
    sleep_in(scene, 1, B, second)
    scene.ring(100, A)
    scene.wake_up(100, B, by=A)
    sleep_in(scene, 100, A, first)
    sleep_in(scene, 100, B, second)
    scene.ring(end, B)
    scene.wake_up(end, A, by=B)
    assert blockers(wakeline, close(scene, tmp_path)).get((B, "timer"), 0) == held


@pytest.mark.parametrize("name, stays", [("kworker/u8:2", False), ("daemon", True)])
def test_the_last_walk_comes_back_from_a_kernel_thread(wakeline, tmp_path, name, stays):
    scene = Scene({A: "A", B: name})
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(1, B)
    scene.sleep(80, A, "D")
    with scene.softirq(90, 1, BLOCK_SOFTIRQ):
        scene.block_complete(90, 1, sector=8)
        scene.waking(90, 1, B)
    scene.run(90, B)
    scene.wake_up(95, A, by=B)
    start = [(2, 90, B, "disk")] if stays else [(2, 80, A, "running"), (80, 90, B, "disk")]
    assert path(wakeline, close(scene, tmp_path), A, 2, 100, "--walk", "last") == [
        *start, (90, 95, B, "running"), (95, 100, A, "running")
    ]


@pytest.mark.parametrize("wait, reaps", [(10_000_000, True), (1_000_000, False)])
def test_a_slow_exit_is_an_exit_after_a_long_wait(wakeline, tmp_path, wait, reaps):
    scene = Scene()
    scene.run(0, A)
    scene.spawn(1, B, by=A)
    scene.sleep(2, A)
    scene.wake_up(wait, A, by=B)
    scene.exit(wait + 100_000, 1)
    scene.sleep(wait + 100_000, B, "Z")
    verdict = wakeline("why", close(scene, tmp_path, 2 * wait), "--thread", A).stdout
    assert ("It waits for its children" in verdict) == reaps


def test_a_long_table_is_summed_up_by_state(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(100, A)
    scene.sleep(200, B)
    scene.ring(800, B)
    scene.wake_up(900, A, by=B)
    command = ("why", close(scene, tmp_path, 1000), "--thread", A)
    assert "by state: timer 60%, running 40%." in wakeline(*command, "--top", 2).stdout
    assert "by state" not in wakeline(*command).stdout


def rotation(names, always=()):
    """A, B and C each run for 100 in turn, ten times, and sleep on a timer in between."""
    scene = Scene(dict(zip((A, B, C, D), names)))
    for tid in always:
        scene.run(0, tid)
    for turn in range(30):
        tid = A + turn % 3
        (scene.ring if turn >= 3 else scene.run)(100 * turn, tid)
        scene.sleep(100 * turn + 100, tid)
    return scene


@pytest.mark.parametrize(
    "names, always", [("wxyz", []), ("wwww", [D]), ("wxxw", [D]), ("wwwx", [D])]
)
def test_threads_on_staggered_timers_are_at_no_lock(wakeline, tmp_path, names, always):
    trace = close(rotation(names, always), tmp_path, 3001)
    verdict = wakeline("why", trace, "--thread", A).stdout
    assert "sleeping on a timer" in verdict and "a lock" not in verdict

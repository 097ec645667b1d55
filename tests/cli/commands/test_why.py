"""The tables of `why`, how it finds a thread, and its ranking without one."""

import random
import re
import shlex
from collections import Counter

import pytest
from scene import ZERO, A, B, C, D, E, Scene, limit, segments, table
from script import BLOCK_SOFTIRQ

WINDOW = limit(0, 1000)


def close(scene, folder):
    scene.run(1001, 99, cpu=9)
    return scene.save(folder)


@pytest.fixture
def pool(tmp_path):
    """A waits for two workers of one process, and the second of them for D."""
    scene = Scene({A: "client", B: "worker", C: "worker", D: "store"}, pids={C: B})
    for tid in (A, B, C, D):
        scene.run(0, tid)
    scene.sleep(100, A)
    scene.wake_up(200, A, by=B)
    scene.sleep(200, B)
    scene.sleep(250, A)
    scene.sleep(400, C)
    scene.sleep(450, D)
    scene.ring(850, D)
    scene.wake_up(900, C, by=D)
    scene.sleep(900, D)
    scene.wake_up(970, A, by=C)
    return close(scene, tmp_path)


def summary(wakeline, trace, *options, columns=("tid", "state", "time_ns")):
    return table(wakeline.csv("why", trace, "--thread", A, *WINDOW, *options), *columns)


def test_summary(wakeline, pool):
    assert set(summary(wakeline, pool)[:5]) == {
        (D, "timer", 400), (C, "running", 220), (A, "running", 180), (B, "running", 100),
        (D, "running", 100),
    }
    top = summary(wakeline, pool, "--top", 2, columns=("tid", "share_pct"))
    assert top == [(D, pytest.approx(40, abs=0.1)), (C, pytest.approx(22, abs=0.1))]


@pytest.mark.parametrize("by, column, worker", [("comm", "comm", "worker"), ("process", "pid", B)])
def test_by(wakeline, pool, by, column, worker):
    rows = summary(wakeline, pool, "--by", by, columns=(column, "tid", "state", "time_ns"))
    assert rows[1] == (worker, None, "running", 320)
    assert sum(row[3] for row in rows) == 1000


def test_two_processes_with_one_pid_stay_apart(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    for start, end in (100, 300), (400, 900):
        scene.spawn(start, B, by=A)
        scene.sleep(start, A)
        scene.finish(end, B, parent=A)
    trace = close(scene, tmp_path)
    columns = ("pid", "state", "time_ns")
    rows = summary(wakeline, trace, "--by", "process", "--walk", "wait", columns=columns)
    assert [time for pid, state, time in rows if (pid, state) == (B, "running")] == [500, 200]
    assert [row["pid"] for row in wakeline.csv("latency", trace, "--by", "process")].count(B) == 2


def test_verdict(wakeline, pool):
    text = wakeline("why", pool, "--thread", "client", *WINDOW).stdout
    first = text.splitlines()[0]
    assert re.match(r"client \(11\) took 1.00 ms and ran for 180.0 us; 500.0 us \(50%\)", first)
    assert "waiting for store (14)" in first and "timer" in first
    assert "client (11) waited for worker (13), which waited for store (14)" in text


def test_a_verdict_by_name_does_not_give_a_thread_its_namesakes_wait(wakeline, tmp_path):
    scene = Scene({A: "java", B: "java"})
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(10, A)
    scene.sleep(20, B)
    scene.ring(900, B)
    scene.wake_up(910, A, by=B)
    text = wakeline("why", close(scene, tmp_path), "--thread", A, *WINDOW, "--by", "comm").stdout
    assert "it or another thread of the same name was sleeping on a timer" in text


def test_top_cuts_the_segments(wakeline, pool):
    every = segments(wakeline, pool, A)
    assert len(every) > 2 and segments(wakeline, pool, A, "--top", 2) == every[:2]


def test_the_verdict_tells_a_parent_that_started_it_from_one_that_it_waited_for(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(1, A)
    scene.spawn(400, C, by=B)
    scene.sleep(500, C)
    scene.wake_up(900, C, by=B)
    scene.wake_up(990, A, by=C)
    trace = close(scene, tmp_path)

    def verdict(thread, start, end):
        return wakeline("why", trace, "--thread", thread, *limit(start, end)).stdout

    assert "C (13), which waited for B (12)" in verdict(A, 450, 1000)
    assert "C (13), which was started by B (12)" in verdict(A, 1, 450)
    assert "C (13) was started by B (12)" in verdict(C, 1, 450)


def test_the_last_walk_does_not_claim_all_of_the_threads_running(wakeline, pool):
    """A runs for 180 us, but only its last 30 us follow the chain of its last waker."""
    text = wakeline("why", pool, "--thread", A, *WINDOW, "--walk", "last").stdout
    assert "and, on this path, ran for 30.0 us" in text


def test_tree(wakeline, pool):
    columns = "depth", "tid", "waiter_tid", "total_ns", "own_ns"
    expected = [(0, A, None, 1000, 180), (1, C, A, 720, 220), (2, D, C, 500, 500)]
    expected.append((1, B, A, 100, 100))
    assert summary(wakeline, pool, "--tree", columns=columns) == expected
    assert summary(wakeline, pool, "--tree", "--top", 2, columns=columns) == expected[:2]
    lines = wakeline("why", pool, "--thread", A, *WINDOW, "--tree").stdout.splitlines()
    indents = [re.search(r"\w+ \(\d+\)", line).start() for line in lines[1:]]
    assert indents[0] < indents[1] == indents[3] < indents[2]


def test_serial(wakeline, pool):
    """From 400 the path has the machine to itself, until A and C run side by side at 970."""
    rows = wakeline.csv("why", pool, "--thread", A, *WINDOW, "--serial")
    assert table(rows, "start_ns", "end_ns", "tid", "state") == [
        (ZERO // 1000 + 400, ZERO // 1000 + 970, D, "timer")
    ]
    assert "throughout" in wakeline("why", pool, "--thread", A, *limit(1, 99), "--serial").stdout


def test_a_cpu_that_lost_events_is_not_taken_for_idle(wakeline, tmp_path):
    scene = Scene()
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(100, B)
    scene.waking(300, 1, C)
    scene.waking(800, 1, D)
    scene.run(900, B)
    scene.sleep(1000, B)
    scene.sleep(1000, A)
    lines = scene.text().splitlines(keepends=True)
    lines.insert(5, "CPU:1 [LOST 50 EVENTS]\n")
    (tmp_path / "lossy.txt").write_text("".join(lines))
    rows = wakeline.csv("why", tmp_path / "lossy.txt", "--thread", A, *WINDOW, "--serial")
    assert table(rows, "start_ns", "end_ns") == [(ZERO // 1000 + 100, ZERO // 1000 + 300)]


def explained(wakeline, trace, selector, *options):
    return wakeline.csv("why", trace, "--thread", selector, "--tree", *options)[0]["tid"]


@pytest.mark.parametrize("selector, tid", [("store", D), ("cl*", A), (C, C), (B, B)])
def test_a_thread_by_name_glob_or_tid(wakeline, pool, selector, tid):
    assert explained(wakeline, pool, selector) == tid


def test_a_command_about_one_thread_lists_those_of_an_ambiguous_name(wakeline, pool):
    result = wakeline("graph", pool, "--thread", "worker", status=1)
    assert not result.stdout and f"{B} (worker" in result.stderr and f"{C} (worker" in result.stderr
    assert "nobody" in wakeline("why", pool, "--thread", "nobody", status=1).stderr


def test_each_life_of_a_reused_tid_is_offered_as_it_must_be_typed(wakeline, recorded):
    trace = recorded / "perf/forktree-full.data"
    offered = re.findall(r"(\S+) \(", wakeline("why", trace, "--thread", 308, status=1).stderr)
    assert sorted(offered) == ["308#1", "308#2"]
    starts = [segments(wakeline, trace, life)[0]["start_ns"] for life in sorted(offered)]
    assert starts[0] < starts[1]


@pytest.mark.parametrize("selector", ["server", 500])
def test_a_name_or_pid_with_one_clear_candidate(wakeline, tmp_path, selector):
    scene = Scene({A: "server", B: "server"}, pids={A: 500, B: 500})
    scene.run(0, A)
    scene.run(0, B)
    scene.sleep(1, A)
    assert explained(wakeline, close(scene, tmp_path), selector) == B


@pytest.mark.parametrize(
    "options",
    [["--tree"], ["--walk", "last"], ["--thread", 0], ["--thread", A, "--tree", "--segments"],
     ["--thread", A, "--walk", "first"], ["--thread", A, "--filter-tasks", B]],
)
def test_wrong_usage(wakeline, pool, options):
    assert not wakeline("why", pool, *options, status=2).stdout


def blockers(wakeline, trace, *options, columns=("tid", "state", "blocking_ns")):
    by = () if "--by" in options else ("--by", "thread")
    rows = table(wakeline.csv("why", trace, *by, *options), *columns)
    return [row for row in rows if row[-1]]


@pytest.fixture
def cascade(tmp_path):
    """A waits 100 for B, which spends 60 of them waiting for C, which spends 20 on the disk."""
    scene = Scene({A: "A", B: "relay", C: "relay", D: "kworker/3:1", E: "listener"})
    for tid in (A, B, C, D, E):
        scene.run(0, tid)
    scene.sleep(1, D, "I")
    scene.sleep(1, E)
    scene.sleep(500, A)
    scene.sleep(510, B)
    scene.sleep(520, C, "D")
    with scene.softirq(540, 2, BLOCK_SOFTIRQ):
        scene.block_complete(540, 2, sector=8)
        scene.waking(540, 2, C)
    scene.run(545, C)
    scene.wake_up(570, B, by=C)
    scene.wake_up(600, A, by=B)
    scene.sleep(610, A)
    scene.ring(890, A)
    for tid, state in ((D, "I"), (E, "S")):
        scene.wake_up(900, tid, by=A)
        scene.sleep(901, tid, state)
    return close(scene, tmp_path)


def test_waits_cascade_and_waiting_for_work_does_not_count(wakeline, cascade):
    assert blockers(wakeline, cascade, columns=("tid", "comm", "state", "blocking_ns")) == [
        (C, "relay", "running", 2 * 35),
        (None, "8:0", "disk", 3 * 20),
        (B, "relay", "running", 40),
        (C, "relay", "runnable", 2 * 5),
    ]


def test_ranking_grouped_and_narrowed(wakeline, cascade):
    by_name = blockers(wakeline, cascade, "--by", "comm", "--top", 1)
    assert by_name == [(None, "running", 2 * 35 + 40)]
    assert blockers(wakeline, cascade, *limit(560, 575)) == [(C, "running", 20), (B, "running", 5)]
    assert blockers(wakeline, cascade, "--limit-to-tasks", "A") == [
        (B, "running", 40), (C, "running", 35), (None, "disk", 20), (C, "runnable", 5),
    ]


def test_the_ranking_gives_a_command_that_works(wakeline, cascade):
    text = wakeline("why", cascade, "--by", "thread").stdout
    assert f"relay ({C})" in text.splitlines()[0]
    command = shlex.split(re.search(r"wakeline (why .*)", text)[1])
    assert wakeline(*command).stdout.startswith(f"A ({A}) took")


@pytest.mark.parametrize("seed", range(5))
def test_ranking_equals_a_count_at_each_moment(wakeline, tmp_path, seed):
    """Threads sleep uninterruptibly at random, so that every wait counts."""
    rng, tids, end = random.Random(seed), range(A, A + 30), 1000
    scene, asleep, waits = Scene({}), {}, []
    for tid in tids:
        scene.run(0, tid)
    for time in range(1, end):
        tid, waker = rng.choice(tids), rng.choice([tid for tid in tids if tid not in asleep])
        if tid in asleep:
            scene.wake_up(time, tid, by=waker)
            waits.append((asleep.pop(tid), time, tid, waker))
        elif len(asleep) < len(tids) - 1:
            scene.sleep(time, waker, "D")
            asleep[waker] = time
    expected = Counter()
    for time in range(end):
        awaited = {tid: waker for start, until, tid, waker in waits if start <= time < until}
        for tid in awaited:
            while tid in awaited:
                tid = awaited[tid]
            expected[tid, "running"] += 1
    scene.run(end, 99, cpu=99)
    expected.update({(tid, "blocked"): end - since for tid, since in asleep.items()})
    # In text, the events of one microsecond take no time.
    found = blockers(wakeline, scene.save(tmp_path, "text"))
    assert sorted(found) == sorted((*row, time) for row, time in expected.items())

"""Who held the CPU, for each of hundreds of threads that wait through nearly the same time."""

import random
import re
from collections import Counter

import pytest

from scene import US, A, Scene
from support import seconds


def letters(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def write_turns(folder, names, turns_by_cpu):
    """Threads that always want their CPU take turns, each a tid and its microseconds."""
    events = []
    for cpu, turns in enumerate(turns_by_cpu):
        time, old = 100 * 10**9, 0
        for new, length in [*turns, (0, 0)]:
            was, now = (names.get(tid, f"swapper/{cpu}") for tid in (old, new))
            start = f"{was}-{old} [{cpu:03}] d..2. {seconds(time)[:-3]}"
            if not events:
                events.append((time, f"{start}: sched_waking: comm={now} pid={new} prio=120 "
                                     "target_cpu=000"))
            events.append((time, f"{start}: sched_switch: prev_comm={was} prev_pid={old} "
                                 f"prev_prio=120 prev_state=R ==> next_comm={now} next_pid={new} "
                                 "next_prio=120"))
            time, old = time + length * US, new
    lines = [line for _, line in sorted(events, key=lambda event: event[0])]
    (folder / "turns.txt").write_text("\n".join(["# tracer: nop", *lines, ""]))


def shuffled_turns(seed, tids, rounds):
    chance = random.Random(seed)
    turns = [tid for _ in range(rounds) for tid in chance.sample(tids, len(tids))]
    return [(tid, chance.randrange(1, 10_000)) for tid, after in zip(turns, [*turns[1:], 0])
            if tid != after]


def holders_of(turns, tid):
    """From its first turn on, it waits whenever another has one."""
    first = next(place for place, (runner, _) in enumerate(turns) if runner == tid)
    held = Counter()
    for runner, length in turns[first:]:
        held[runner] += length * (runner != tid)
    return +held


@pytest.mark.parametrize("seed", range(3))
def test_each_finding_names_the_longest_holder_of_its_own_waits(wakeline, tmp_path, seed):
    names = {tid: letters(tid) for tid in range(1000, 1600)}
    turns = shuffled_turns(seed, list(names), rounds=3)
    write_turns(tmp_path, names, [turns])
    rows = [row for row in wakeline.csv("why", "--all", "turns.txt") if row["cause"] == "cpu"]
    expected = {}
    for tid, name in names.items():
        held = holders_of(turns, tid)
        expected[name] = min(held, key=lambda holder: (-held[holder], holder))
    assert {row["waiters"]: row["tid"] for row in rows} == expected


@pytest.mark.parametrize("seed", range(3))
def test_each_row_counts_the_threads_of_the_pool_that_held_its_cpu(wakeline, tmp_path, seed):
    names = {tid: f"{'web' if tid % 4 else 'job'}-{tid}" for tid in range(1000, 1600)}
    turns = shuffled_turns(seed, list(names), rounds=2)
    write_turns(tmp_path, names, [turns])
    rows = wakeline.csv("why", "--thread", "*", "turns.txt")
    details = {row["tid"]: row["detail"] for row in rows if row["state"] == "runnable"}
    assert set(details) == set(names)
    for tid, detail in details.items():
        held = holders_of(turns, tid)
        web = [time for holder, time in held.items() if holder % 4]
        found = re.fullmatch(r"its CPU was held by web-\* \((\d+) threads\) \((\d+)% of this\)",
                             detail)
        assert int(found[1]) == len(web)
        assert int(found[2]) == pytest.approx(100 * sum(web) / held.total(), abs=0.5001)


@pytest.mark.parametrize("question", [("--thread", "*"), ("--all",)])
def test_many_rows_say_what_a_few_do(wakeline, tmp_path, question):
    names = {tid: letters(tid) if tid % 9 else f"pool-{tid}" for tid in range(1000, 1900)}
    tids = list(names)
    write_turns(tmp_path, names, [shuffled_turns(cpu, tids[cpu::2], 3) for cpu in (0, 1)])
    few = wakeline.csv("why", *question, "--top", 250, "turns.txt")
    assert len(few) == 250 and wakeline.csv("why", *question, "turns.txt")[:250] == few


@pytest.mark.parametrize("question", [("--thread", "*"), ("--all",)])
def test_the_waits_of_thousands_are_not_each_read_through(wakeline, tmp_path, question):
    names = {tid: letters(tid) for tid in range(1000, 21_000)}
    write_turns(tmp_path, names, [shuffled_turns(0, list(names), rounds=2)])
    rows = wakeline.csv("why", *question, "turns.txt", cpu_seconds=30)
    assert len(rows) >= len(names)


def test_the_findings_of_thousands_do_not_each_go_through_their_process(wakeline, tmp_path):
    workers = range(1000, 51_000)
    scene = Scene({tid: letters(tid) for tid in workers}, pids=dict.fromkeys(workers, A))
    scene.switch(0, 0, A)
    for tid in workers:
        time = tid * 2010
        scene.waking(time, 0, tid)
        scene.switch(time + 1, 0, tid, "S")
        scene.waking(time + 2000, 0, A)
        scene.switch(time + 2001, 0, A, "S")
    text = wakeline("why", "--all", "--top", 0, scene.save(tmp_path), cpu_seconds=20).stdout
    assert text.count(" ran for 2.00 ms ") == len(workers)

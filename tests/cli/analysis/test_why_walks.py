"""The two walks, on Trace Compass's worked cases and against plain versions on simulated traces."""

import random

import pytest
from scene import NAMES, ZERO, A, B, C, D, Scene, joined, limit, path, segments
from simulator import ASLEEP, START, Thread, simulate
from support import seconds

TIDS = {name: tid for tid, name in NAMES.items()}


def parse(text):
    """'A 0-2, B unknown 2-3' -> a path. The state is `running` if none is given."""
    stretches = []
    for name, *state, times in map(str.split, text.split(", ")):
        stretches.append((*map(int, times.split("-")), TIDS[name], *(state or ["running"])))
    return stretches


def no_waker(s):
    s.sleep(2, A)
    s.run(4, A)


def own_timer(s):
    s.sleep(2, A)
    s.ring(3, A)


def plain(s):
    s.run(0, B)
    s.sleep(3, A)
    s.wake_up(6, A, by=B)


def sent_before_the_wait(s):
    s.run(0, B)
    s.send(2, B, packet=1)
    s.sleep(3, A)
    s.sleep(5, B)
    s.deliver(6, A, packet=1)


def unknown_sender(s):
    s.sleep(2, A)
    s.run(3, B)
    s.send(3, B, packet=1)
    s.sleep(3, B)
    s.deliver(4, A, packet=1)


def child(s):
    s.spawn(2, B, by=A, runs=3)
    s.sleep(4, A)
    s.finish(6, B, parent=A)


def mutual(s):
    s.run(0, B)
    s.sleep(1, B)
    s.wake_up(2, B, by=A)
    s.sleep(3, A)
    s.wake_up(4, A, by=B)


def two_children(s, first=C, second=B):
    s.spawn(2, first, by=A)
    s.spawn(4, second, by=A)
    s.sleep(6, A)
    s.finish(8, B, parent=A)
    s.sleep(8, A)
    s.finish(10, C, parent=A)


def interleaved(s):
    two_children(s, first=B, second=C)


def nested(s):
    for time, parent in enumerate((A, B, C), start=1):
        s.spawn(time, parent + 1, by=parent)
        s.sleep(time, parent)
    for time, parent in enumerate((C, B, A), start=4):
        s.finish(time, parent + 1, parent=parent)


def relay(s):
    """A kernel shows who takes a packet only by waking it, so C and D sleep until theirs come."""
    s.sleep(1, A)
    s.run(3, B)
    s.send(4, B, packet=1)
    s.sleep(5, B)
    s.deliver(7, C, packet=1)
    s.send(8, C, packet=2)
    s.sleep(8, C)
    s.deliver(10, D, packet=2)
    s.wake_up(11, A, by=D)


# The first answers are Trace Compass's. The second, if the last walk differs, are worked out.
WORKED_CASES = [
    (no_waker, "A 0-2, A blocked 2-4, A 4-6", None),
    (own_timer, "A 0-2, A timer 2-3, A 3-4", None),
    (plain, "A 0-3, B 3-6, A 6-9", "B 0-6, A 6-9"),
    (sent_before_the_wait, "A 0-3, A network 3-6, A 6-9", "B 0-2, A network 2-6, A 6-9"),
    (
        unknown_sender,
        "A 0-2, B unknown 2-3, A network 3-4, A 4-6",
        "B unknown 0-3, A network 3-4, A 4-6",
    ),
    (child, "A 0-4, B 4-6, A 6-8", "A 0-2, B runnable 2-3, B 3-6, A 6-8"),
    (mutual, "A 0-3, B 3-4, A 4-5", "A 0-2, B 2-4, A 4-5"),
    (two_children, "A 0-6, B 6-8, C 8-10, A 10-12", "A 0-2, C 2-10, A 10-12"),
    (interleaved, "A 0-6, B 6-8, C 8-10, A 10-12", "A 0-4, C 4-10, A 10-12"),
    (nested, "A 0-1, B 1-2, C 2-3, D 3-4, C 4-5, B 5-6, A 6-7", None),
    (
        relay,
        "A 0-1, B unknown 1-3, B 3-4, C network 4-7, C 7-8, D network 8-10, D 10-11, A 11-12",
        "B unknown 0-3, B 3-4, C network 4-7, C 7-8, D network 8-10, D 10-11, A 11-12",
    ),
]


def stage(act, end):
    """A runs at 0, and at `end`."""
    scene = Scene()
    for cpu in range(5):
        scene.hrtimer_entry(-1, cpu)
        scene.hrtimer_exit(-1, cpu)
    scene.run(0, A)
    act(scene)
    scene.sleep(end, A)
    scene.run(end + 1, 99, cpu=4)
    return scene


@pytest.mark.parametrize("form", ["perf", "text"])
@pytest.mark.parametrize("act, wait, last", WORKED_CASES, ids=[c[0].__name__ for c in WORKED_CASES])
def test_worked_case(wakeline, tmp_path, form, act, wait, last):
    end = parse(wait)[-1][1]
    trace = stage(act, end).save(tmp_path, form)
    assert path(wakeline, trace, A, 0, end, "--walk", "wait") == parse(wait)
    assert path(wakeline, trace, A, 0, end, "--walk", "last") == parse(last or wait)


def last_thread_of_a_child(s):
    """The kernel tells the parent when a process's last thread exits, leader or not."""
    s.spawn(1, B, by=A)
    s.spawn(2, C, by=B, thread=True)
    s.exit(3, s.cpu_of(B))
    s.sleep(3, B, "Z")
    s.sleep(4, A)
    s.finish(8, C, parent=A)


def child_that_lives_on(s):
    s.spawn(2, B, by=A)
    s.sleep(4, A)
    s.wake_up(6, A, by=B)


@pytest.mark.parametrize(
    "act, expected, reaps",
    [
        (plain, "A 0-3, B 3-6, A 6-12", False),
        (child_that_lives_on, "A 0-4, B 4-6, A 6-12", False),
        (two_children, "A 0-2, C 2-10, A 10-12", True),
        (last_thread_of_a_child, "A 0-1, B 1-2, C 2-8, A 8-12", True),
    ],
)
def test_default_walk_is_last_only_for_a_reaping_parent(wakeline, tmp_path, act, expected, reaps):
    trace = stage(act, 12).save(tmp_path)
    assert path(wakeline, trace, A, 0, 12) == parse(expected)
    assert ("--walk wait" in wakeline("why", trace, "--thread", A).stdout) == reaps


def test_before_its_birth_a_thread_is_in_its_parent(wakeline, tmp_path):
    trace = stage(nested, 7).save(tmp_path)
    assert path(wakeline, trace, D, 0, 4) == parse("A 0-1, B 1-2, C 2-3, D 3-4")


def test_before_its_birth_a_thread_that_execs_is_in_the_one_that_made_it(wakeline, tmp_path):
    def act(s):
        s.spawn(1, B, by=A)
        s.sleep(2, A)
        s.spawn(4, C, by=B, thread=True)
        s.exit(5, 1)
        s.sleep(5, B, "Z")
        s.exec(6, 2, "program")
        s.finish(8, B, parent=A)

    found = path(wakeline, stage(act, 9).save(tmp_path), A, 0, 9, columns=("comm", "state"))
    names = [(0, 1, "A"), (1, 4, "B"), (4, 8, "program"), (8, 9, "A")]
    assert found == [(*stretch, "running") for stretch in names]


def test_threads_that_wake_each_other_within_one_timestamp(wakeline, tmp_path):
    def act(s):
        s.run(0, B)
        s.sleep(2, A)
        for _ in range(3):
            s.wake_up(5, A, by=B)
            s.sleep(5, B)
            s.wake_up(5, B, by=A)
            s.sleep(5, A)
        s.wake_up(7, A, by=B)

    trace = stage(act, 9).save(tmp_path, "text")
    assert path(wakeline, trace, A, 0, 9) == parse("A 0-2, B 2-7, A 7-9")
    assert path(wakeline, trace, A, 0, 9, "--walk", "last") == parse("B 0-7, A 7-9")


DEPTH, FIRST = 100_000, 1000


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """On one CPU, each thread runs for 1 us and hands on. Then each wakes the one before."""

    def line(time, tid, event):
        return f"t-{tid} [000] d..1. {seconds(ZERO + time * 1000)[:-3]}: {event}\n"

    def hand_on(time, old, new):
        yield line(time, old, f"sched_waking: comm=t pid={new} prio=120 target_cpu=000")
        yield line(
            time,
            old,
            f"sched_switch: prev_comm=t prev_pid={old} prev_prio=120 prev_state=D ==> "
            f"next_comm=t next_pid={new} next_prio=120",
        )

    order = [*range(FIRST, FIRST + DEPTH), *range(FIRST + DEPTH, FIRST - 1, -1)]
    trace = tmp_path_factory.mktemp("deep") / "deep.txt"
    with trace.open("w") as file:
        for time, (old, new) in enumerate(zip([7, *order], [*order, 8])):
            file.writelines(hand_on(time, old, new))
    return trace, order


def column(result, name):
    header, *rows = (line.split(",") for line in result.stdout.splitlines())
    return [row[header.index(name)] for row in rows]


@pytest.mark.parametrize("walk", ["wait", "last"])
def test_deep_chain(wakeline, deep, walk):
    trace, order = deep
    options = "--thread", FIRST, "--walk", walk, *limit(0, len(order))
    result = wakeline("why", trace, *options, "--segments", "--format", "csv")
    assert list(map(int, column(result, "tid"))) == order


def test_deep_chain_as_a_verdict_and_a_tree(wakeline, deep):
    trace, order = deep
    options = "why", trace, "--thread", FIRST, *limit(0, len(order))
    for lines in (wakeline(*options).stdout, wakeline(*options, "--tree").stdout):
        assert len(lines.splitlines()) < 40 and max(map(len, lines.splitlines())) < 300
    tree = wakeline(*options, "--tree", "--format", "csv")
    assert list(map(int, column(tree, "depth"))) == list(range(DEPTH + 1))
    assert list(map(int, column(tree, "total_ns"))) == list(range(len(order) * 1000, 0, -2000))


def test_deep_chain_without_a_thread(wakeline, deep):
    """While the deepest thread runs, all the others wait for it. Nobody wakes thread 7."""
    trace, _ = deep
    rows = wakeline.csv("why", trace, "--by", "thread", *limit(DEPTH, DEPTH + 1))
    assert [(row["tid"], row["state"], row["blocking_ns"]) for row in rows] == [
        (FIRST + DEPTH, "running", DEPTH * 1000), (7, "blocked", 1000)
    ]
    # The thread at depth N runs twice, for 1 us, with N waiters.
    rows = wakeline.csv("why", trace, "--by", "thread", "--top", 3)
    assert [(row["tid"], row["state"], row["blocking_ns"]) for row in rows] == [
        (7, "blocked", (2 * DEPTH + 1) * 1000),
        *((FIRST + depth, "running", 2 * depth * 1000) for depth in (DEPTH - 1, DEPTH - 2)),
    ]


def interval_at(thread, time):
    return next((i for i in thread.intervals if i.start <= time < i.end), None)


def leaf_state(interval):
    return (interval.waker or "blocked") if interval.state in ASLEEP else interval.state


def plain_wait_walk(world, thread, start, end):
    """At each moment, the path is at the end of the chain of who will wake whom."""
    times = {i.start for t in world.threads for i in t.intervals if start < i.start < end}
    times = sorted(times | {start, end})
    for time, until in zip(times, times[1:]):
        at = thread
        while not (now := interval_at(at, time)) or isinstance(now.waker, Thread):
            at = now.waker if now else at.parent
        yield time, until, at.tid, leaf_state(now)


def plain_last_walk(world, thread, start, end):
    """Backwards, moving for good to each waker, except from a program to a kernel thread."""
    found = []
    while end > start:
        now = interval_at(thread, end - 1)
        if now and isinstance(now.waker, Thread) and now.waker.kernel and not thread.kernel:
            found += reversed(list(plain_wait_walk(world, thread, max(now.start, start), end)))
            end = now.start
        elif not now or isinstance(now.waker, Thread):
            thread = now.waker if now else thread.parent
        else:
            found.append((max(now.start, start), end, thread.tid, leaf_state(now)))
            end = now.start
    return reversed(found)


def with_interrupts(world, stretches):
    """Takes the handlers, which the simulator never nests, out of the runs."""
    entered, handlers = {}, []
    for event in world.events:
        if event.name.endswith("_entry"):
            entered[event.cpu] = event.time
        elif event.name.endswith(("handler_exit", "softirq_exit", "expire_exit")):
            handlers.append((entered[event.cpu], event.time, event.cpu))
    for start, end, tid, state in stretches:
        if state == "running":
            runs = (interval_at(thread, start) for thread in world.threads if thread.tid == tid)
            cpu = next(run.cpu for run in runs if run and run.state == state)
            for entry, leave, where in handlers:
                if where == cpu and entry < end and leave > start:
                    yield start, max(start, entry), tid, state
                    yield max(start, entry), (start := min(end, leave)), tid, "interrupted"
        yield start, end, tid, state


def survivors(world):
    """Threads that are there throughout, and that a tid names alone."""
    tids = [thread.tid for thread in world.threads]
    return [t for t in world.threads if t.state and tids.count(t.tid) == 1]


@pytest.mark.parametrize("seed", range(8))
def test_walks_equal_plain_ones_on_the_simulators_truth(wakeline, tmp_path, seed):
    world, rng = simulate(seed, cpus=2 + seed), random.Random(seed)
    trace = world.write(tmp_path / "perf.data", wakeups=("both", "waking")[seed % 2])
    # The trace cannot tell what a thread did before its first switch.
    known = max(
        next(i.end for i in thread.intervals if i.state == "running")
        for thread in world.threads
        if not thread.parent
    )
    assert known < (START + world.now) / 2
    for thread in rng.choices(survivors(world), k=4):
        start, end = sorted(rng.sample(range(known, world.now), 2))
        for walk, plain_walk in (("wait", plain_wait_walk), ("last", plain_last_walk)):
            rows = segments(wakeline, trace, thread.tid, "--walk", walk, *limit(start, end, 0, 1))
            found = joined((r["start_ns"], r["end_ns"], r["tid"], r["state"]) for r in rows)
            assert found == joined(with_interrupts(world, plain_walk(world, thread, start, end)))


@pytest.mark.parametrize("wakeups", ["both", "wakeup", "neither"])
@pytest.mark.parametrize("seed", range(3))
def test_segments_tile_any_window_of_a_damaged_trace(wakeline, tmp_path, seed, wakeups):
    world = simulate(seed, steps=600, losses=8, late_cpus=(1,), silent_idle_cpus=(2,))
    trace, rng = world.write(tmp_path / "perf.data", wakeups=wakeups), random.Random(seed)
    times = [event.time for event in world.events if event.name == "sched:sched_switch"]
    for thread in rng.choices(survivors(world), k=4):
        start, end = sorted(rng.sample(times[1:-1], 2))
        start, end = start - rng.randrange(2), end + rng.randrange(2)
        for walk in ("wait", "last"):
            rows = segments(wakeline, trace, thread.tid, "--walk", walk, *limit(start, end, 0, 1))
            assert (rows[0]["start_ns"], rows[-1]["end_ns"]) == (start, end)
            assert all(row["tid"] for row in rows)

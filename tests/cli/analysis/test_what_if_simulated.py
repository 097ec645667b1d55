"""--what-if against seeded programs, which are run again with the change really made."""

import random

import pytest
from machine import MS, Compute, Fork, Machine, Pipe, Semaphore, Sleep

SEEDS = range(12)
FACTORS = (0.25, 0.5, 0.5, 0.75, 1.5, 2)


def compute(*times):
    for time in times:
        yield Compute(time)


def costs(rng, count, mean):
    return [round(mean * rng.uniform(0.7, 1.3)) for _ in range(count)]


def fork_all(machine, *forks):
    children = []
    for fork in forks:
        children.append((yield fork))
    for child in children:
        yield from machine.join(child)


# Each returns its main thread, and the names that are worth changing.


def fork_tree(machine, rng):
    names = ["parse", "check", "emit"]

    def node(depth):
        before, after = costs(rng, 2, rng.randint(5, 40) * MS)
        forks = [Fork(rng.choice(names), node(depth - 1)) for _ in range(3 if depth else 0)]

        def run():
            yield Compute(before)
            yield from fork_all(machine, *forks)
            yield Compute(after if forks else 1)

        used.update(fork.comm for fork in forks)
        return run()

    used = set()
    return node(2), sorted(used)


def pipeline(machine, rng):
    names, count = ["read", "sift", "pack"], 150
    pipes = [None, *(Pipe(machine, rng.choice((8, 16))) for _ in names[1:]), None]

    def stage(source, sink, times):
        for time in times:
            if source:
                yield from source.get()
            yield Compute(time)
            if sink:
                yield from sink.put(None)

    means = rng.sample((400_000, 700_000, 1_000_000, 1_600_000), 3)
    stages = [
        Fork(name, stage(pipes[i], pipes[i + 1], costs(rng, count, means[i])))
        for i, name in enumerate(names)
    ]
    return fork_all(machine, *stages), names


def job_slots(machine, rng):
    names, slots = ["compile", "lint", "test"], rng.randint(2, 4)
    jobs = [(names[i % 3], rng.randint(5, 40) * MS) for i in range(18)]

    def main():
        for i, (name, time) in enumerate(jobs):
            if i >= slots:
                yield from machine.reap()
            yield Fork(name, compute(time))
        for _ in range(slots):
            yield from machine.reap()

    return main(), names


def pool(machine, rng):
    size, queue = rng.randint(2, 4), Pipe(machine, rng.choice((4, 1000)))
    feeding, work = costs(rng, 100, MS), costs(rng, 100, rng.choice((1, 2, 3, 6)) * MS)

    def worker():
        while time := (yield from queue.get()):
            yield Compute(time)

    def main():
        workers = []
        for i in range(size):
            workers.append((yield Fork(f"worker-{i}", worker(), True)))
        for feed, time in zip(feeding, work):
            yield Compute(feed)
            yield from queue.put(time)
        for _ in workers:
            yield from queue.put(None)
        for thread in workers:
            yield from machine.join(thread)

    return main(), ["main", "worker-*", "worker-0"]


def lock(machine, rng):
    mutex, outside = Semaphore(machine, 1), rng.choice((1, 2, 3)) * MS

    def worker(times):
        for time in times:
            yield Compute(time)
            yield from mutex.take()
            yield Compute(MS // 4)
            yield Sleep(MS + time // 7)
            yield from mutex.give()

    threads = [Fork(f"worker-{i}", worker(costs(rng, 40, outside)), True) for i in range(4)]
    return fork_all(machine, *threads), ["worker-*", "worker-0", "cause:sleep"]


def run(program, seed, cpus, changes=False):
    """With `changes`, also gives the value of --what-if that describes the change."""
    machine, rng = Machine(cpus), random.Random(seed)
    main, names = program(machine, rng)
    name, factor = rng.choice(names), rng.choice(FACTORS)
    if changes:
        named = [f"worker-{i}" for i in range(4)] if name == "worker-*" else [name]
        machine.factors = dict.fromkeys(named, factor)
    return machine, machine.run("main", main), f"{name}={factor:.0%}"


def trial(wakeline, program, seed, cpus):
    machine, old, change = run(program, seed, cpus)
    trace = machine.script.write(wakeline.folder / f"{program.__name__}-{seed}-{cpus}.data")
    (row,) = wakeline.csv("why", trace, "--thread", "main", "--what-if", change)
    assert row["old_ns"] == old
    return row, run(program, seed, cpus, changes=True)[1], change


@pytest.mark.parametrize("program", [fork_tree, pipeline])
@pytest.mark.parametrize("cpus", [1, 16])
def test_estimate_is_within_two_percent_where_the_order_cannot_change(wakeline, program, cpus):
    for seed in SEEDS[:6]:
        row, truth, change = trial(wakeline, program, seed, cpus)
        assert row["new_ns"] == pytest.approx(truth, rel=0.02), (seed, change)


def test_truth_is_in_the_range_and_near_the_estimate(wakeline):
    trials = [
        trial(wakeline, program, seed, (2, 3, 16)[seed % 3])
        for program in (fork_tree, pipeline, job_slots, pool, lock)
        for seed in SEEDS
    ]
    inside = sum(row["low_ns"] <= truth <= row["high_ns"] for row, truth, _ in trials)
    near = sum(abs(row["new_ns"] - truth) <= truth / 10 for row, truth, _ in trials)
    widths = sorted((row["high_ns"] - row["low_ns"]) / truth for row, truth, _ in trials)
    assert inside >= 0.95 * len(trials)
    assert near >= 0.9 * len(trials)
    assert widths[len(widths) // 2] < 0.25

"""Programs whose bottleneck is known, healthy ones, and ways to read their findings."""


import pytest
from programs import (
    FUTEX,
    MS,
    POLL,
    READ,
    WAIT,
    WAIT_BITSET,
    Channel,
    Lock,
    Sleep,
    forever,
    fsync,
    nap,
)
from recording import Recording
from scene import A, B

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


def contend(program, lock, inside, workers=4, outside=500, state="S", pid=A):
    def worker():
        while True:
            yield outside
            yield from lock.hold("refresh", inside, state=state)

    for number in range(workers):
        program.start(f"worker-{number}", worker(), pid)


def hot_mutex(program):
    contend(program, Lock(program, "cache_lock"), nap(3 * MS, "fetch"))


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


def slow_server(program):
    call_and_reply(program, ("client", "server"), READ, 200, 20 * MS)


def sampled(program, *stacks):
    while True:
        for stack in stacks:
            yield 10 * MS
            program.cpu_sample(program.now, program.current, stack)


def slow_disk(program):
    program.start("logger", forever(MS, fsync(30 * MS)), pid=None)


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


def disk_beside_a_strangers_lock(program):
    program.start("app", forever(MS, fsync(10 * MS)), is_command=True)
    contend(program, Lock(program, "cache_lock"), 3 * MS, workers=8, pid=B)


def timed_benchmark(program, tick=950 * MS):
    def main():
        hot_mutex(program)
        for _ in range(950 * MS // tick):
            yield nap(tick, "time_the_run")
            yield 50

    program.start("bench", main(), is_command=True)

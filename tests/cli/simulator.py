"""A seeded scheduler that leaves a trace and knows the truth about it.

    world = simulate(seed=1, cpus=8, losses=3)
    world.write(tmp_path / "perf.data", kernel="4.9", wakeups="waking")
    for thread in world.threads:
        for interval in thread.intervals: ...

Every step has a nanosecond of its own. The truth starts at time 0, before the trace.
"""

import random
from dataclasses import dataclass, field, replace

import perfwriter
from perfwriter import Event
from script import BLOCK_SOFTIRQ, NET_RX_SOFTIRQ, TIMER_SOFTIRQ, Script

START = 100 * 10**9
ASLEEP = ("sleeping", "uninterruptible")
STATE_AFTER = dict.fromkeys(("R", "R+"), "runnable") | dict.fromkeys("SIT", "sleeping")
STATE_AFTER |= dict.fromkeys("DK", "uninterruptible") | dict.fromkeys("XZ")
# For each choice of wakeup events, those that are not recorded.
WAKEUPS = {
    "both": (),
    "waking": ("sched_wakeup",),
    "wakeup": ("sched_waking",),
    "neither": ("sched_waking", "sched_wakeup", "sched_wakeup_new"),
}
# How often each step is tried. simulate(never=...) takes these names.
STEPS = dict(
    dispatch=30, sleep=20, wake=24, preempt=8, migrate=3, fork=2, exit=2, exec=2, rename=1,
    early_waking=3, futile_waking=3, tick=2,
)


@dataclass
class Interval:
    start: int
    end: int
    state: str
    cpu: int  # where it runs, or last ran
    # Of a sleep: a Thread, "timer", "disk", "network" or "interrupt"; None if it never ends.
    # A sleep whose sched_waking came before the switch-out is there, with a length of 0.
    waker: object = None
    waking: int = None  # when sched_waking fired
    wakeup: int = None  # when sched_wakeup fired
    tid: int = None  # of a run: the thread's tid and name when it ends
    comm: str = None


@dataclass(eq=False)
class Thread:
    tid: int  # the last one: an exec can change it
    pid: int
    comm: str
    kernel: bool = False
    parent: object = None  # None if it was there before the trace
    cpu: int = 0  # where it runs or is queued
    state: str = None  # None once it is dead
    sector: int = None  # of the disk request that it waits for
    former_names: list = field(default_factory=list, repr=False)  # (until, name)
    intervals: list = field(default_factory=list, repr=False)
    mentions: list = field(default_factory=list, repr=False)  # the events that name it

    def states(self, wakeups="both"):
        """Its intervals, with each sleep lasting until these wakeup events show its end."""
        intervals = [replace(interval) for interval in self.intervals]
        for sleep, wait in zip(intervals, intervals[1:]):
            if sleep.state in ASLEEP and wakeups in ("wakeup", "neither"):
                sleep.end = wait.start = sleep.wakeup if wakeups == "wakeup" else wait.end
        return [interval for interval in intervals if interval.start < interval.end]


class World:
    """`events` is the trace, `dropped` what it lacks, `holes` the (cpu, start, end) of losses."""

    def __init__(self, seed, cpus, threads, pinned):
        self.random = random.Random(seed)
        self.now = 0
        self.cpus, self.pinned = range(cpus), pinned
        self.threads, self.dropped, self.holes = [], [], []
        self.running = [None] * cpus
        self.tids = range(100, 100 + 2 * threads)
        for index, tid in enumerate(self.tids[:threads]):
            kernel = index % 7 == 6
            pid = self.threads[-1].pid if index % 7 in (1, 2, 4) else tid
            comm = f"kworker/{index}:0" if kernel else f"worker-{index}"
            thread = Thread(tid, pid, comm, kernel, cpu=index % cpus)
            self.threads.append(thread)
            state = self.random.choice(("running", "runnable", "sleeping"))
            if state == "running" and self.running[thread.cpu]:
                state = "runnable"
            elif state == "running":
                self.running[thread.cpu] = thread
            self.become(thread, state)
        self.script = Script(
            {thread.tid: thread.comm for thread in self.threads},
            {thread.tid: thread.pid for thread in self.threads},
            running={cpu: thread.tid for cpu, thread in enumerate(self.running) if thread},
        )
        self.events = self.script.events
        # As in perf's recordings, each CPU has an event at once: a silent one would look late.
        for cpu in self.cpus:
            self.script.hrtimer_entry(START - 2 * (cpus - cpu), cpu)
            self.script.hrtimer_exit(START - 2 * (cpus - cpu) + 1, cpu)
        self.now = START

    def write(self, path, wakeups="both", without=(), **options):
        without = (*WAKEUPS[wakeups], *without)
        existing, cpus = self.script.existing, len(self.cpus)
        return perfwriter.write(path, self.events, existing, cpus=cpus, without=without, **options)

    def later(self):
        self.now += self.random.randint(1, self.random.choice((50, 2000, 100_000)))
        return self.now

    def pick(self, *states, cpu=None):
        found = [t for t in self.threads if t.state in states and cpu in (None, t.cpu)]
        return self.random.choice(found) if found else None

    def close(self, thread):
        last = thread.intervals[-1]
        last.end, last.tid, last.comm = self.now, thread.tid, thread.comm

    def become(self, thread, state):
        if thread.intervals:
            self.close(thread)
        thread.state = state
        if state:
            thread.intervals.append(Interval(self.now, None, state, thread.cpu))

    def mention(self, event, *threads):
        for thread in filter(None, threads):
            thread.mentions.append(event)

    def switch(self, cpu, state):
        old, new = self.running[cpu], self.pick("runnable", cpu=cpu)
        self.mention(self.script.switch(self.later(), cpu, new.tid if new else 0, state), old, new)
        if old:
            self.become(old, STATE_AFTER[state])
        if new:
            self.become(new, "running")
        self.running[cpu] = new

    def move(self, cpu, thread):
        target = self.random.choice(self.cpus)
        if target != thread.cpu and not self.pinned:
            event = self.script.migrate(self.later(), cpu, thread.tid, thread.cpu, target)
            self.mention(event, thread)
            thread.cpu = target

    def waking(self, cpu, thread):
        self.mention(self.script.waking(self.later(), cpu, thread.tid, thread.cpu), thread)
        return self.now

    def wakeup(self, cpu, thread):
        self.mention(self.script.wakeup(self.later(), cpu, thread.tid, thread.cpu), thread)
        return self.now

    def end_sleep(self, cpu, thread, waker, waking=None):
        sleep = thread.intervals[-1]
        sleep.waker, sleep.waking = waker, waking or self.waking(cpu, thread)
        self.become(thread, "runnable")
        if self.random.random() < 0.3:
            self.move(cpu, thread)
        sleep.wakeup = self.wakeup(cpu, thread)

    def step_dispatch(self, cpu, current):
        if not current and self.pick("runnable", cpu=cpu):
            self.switch(cpu, "R")

    def step_preempt(self, cpu, current):
        if current and self.pick("runnable", cpu=cpu):
            self.switch(cpu, self.random.choice(("R", "R+")))

    def step_sleep(self, cpu, current):
        if not current:
            return
        state = self.random.choice("IID" if current.kernel else "SSSSSDDKT")
        if state == "D" and self.random.random() < 0.7:
            current.sector = 8 * len(self.events)
            self.script.block_issue(self.later(), cpu, current.sector)
        self.switch(cpu, state)

    def step_wake(self, cpu, current):
        thread, script = self.pick(*ASLEEP, cpu=cpu if self.pinned else None), self.script
        if not thread:
            return
        if thread.sector is not None:
            script.softirq_entry(self.later(), cpu, BLOCK_SOFTIRQ)
            script.block_complete(self.later(), cpu, thread.sector)
            thread.sector = None
            self.end_sleep(cpu, thread, "disk")
            script.softirq_exit(self.later(), cpu, BLOCK_SOFTIRQ)
            return
        if current and self.random.random() < 0.7:
            self.end_sleep(cpu, thread, current)
            return
        match self.random.choice(("hrtimer", "hrtimer", "timer", "network", "interrupt")):
            case "hrtimer":
                script.hrtimer_entry(self.later(), cpu)
                self.end_sleep(cpu, thread, "timer")
                script.hrtimer_exit(self.later(), cpu)
            case "interrupt":
                script.irq_entry(self.later(), cpu, 1, "i8042")
                self.end_sleep(cpu, thread, "interrupt")
                script.irq_exit(self.later(), cpu, 1)
            case cause:
                vector = TIMER_SOFTIRQ if cause == "timer" else NET_RX_SOFTIRQ
                script.softirq_entry(self.later(), cpu, vector)
                if cause == "network":
                    script.net_receive(self.later(), cpu, 0x1000 + len(self.events))
                self.end_sleep(cpu, thread, cause)
                script.softirq_exit(self.later(), cpu, vector)

    def step_early_waking(self, cpu, current):
        """The waker finds its target on the way to sleep, and waits for it to leave the CPU."""
        thread = self.pick("running")
        if current and thread is not current and not self.pinned:
            waking = self.waking(cpu, thread)
            self.switch(thread.cpu, "I" if thread.kernel else self.random.choice("SD"))
            self.end_sleep(cpu, thread, current, waking)

    def step_futile_waking(self, cpu, current):
        """The target was about to sleep, but is still on its run queue, and stays there."""
        thread = self.pick("running", "runnable", cpu=cpu if self.pinned else None)
        if not current or not thread:
            return
        before = thread.intervals[-2:-1]
        if thread.state == "running" or before and before[0].state == "running":
            self.waking(cpu, thread)
            self.wakeup(cpu, thread)

    def step_tick(self, cpu, current):
        self.script.hrtimer_entry(self.later(), cpu)
        self.script.hrtimer_exit(self.later(), cpu)

    def step_migrate(self, cpu, current):
        if thread := self.pick("runnable"):
            self.move(cpu, thread)

    def step_fork(self, cpu, current):
        taken = {number for t in self.threads if t.state for number in (t.tid, t.pid)}
        free = [tid for tid in self.tids if tid not in taken]
        if not current or current.kernel or not free:
            return
        tid, same_process = free[0], self.random.random() < 0.5
        child = Thread(tid, current.pid if same_process else tid, current.comm, False, current, cpu)
        self.threads.append(child)
        self.mention(self.script.fork(self.later(), cpu, tid, same_process), current, child)
        self.become(child, "runnable")
        if not self.pinned:
            child.cpu = self.random.choice(self.cpus)
        self.mention(self.script.wakeup_new(self.later(), cpu, tid, child.cpu), child)

    def step_exit(self, cpu, current):
        alive = sum(bool(thread.state) for thread in self.threads)
        if current and not current.kernel and alive > len(self.tids) // 4:
            self.mention(self.script.exit(self.later(), cpu), current)
            self.switch(cpu, "Z" if current.tid == current.pid else "X")

    def step_exec(self, cpu, current):
        """Only the last thread of a process gets this far; it may not be the leader."""
        if not current or current.kernel:
            return
        if sum(bool(t.state) and t.pid == current.pid for t in self.threads) == 1:
            current.former_names.append((self.later(), current.comm))
            current.tid, current.comm = current.pid, f"program-{len(self.events)}"
            self.mention(self.script.exec(self.now, cpu, current.comm), current)

    def step_rename(self, cpu, current):
        if current and not current.kernel:
            current.former_names.append((self.later(), current.comm))
            current.comm = f"renamed-{len(self.events)}"
            self.script.rename(self.now, cpu, current.comm)

    def run(self, steps, never):
        weights = {name: weight for name, weight in STEPS.items() if name not in never}
        for name in self.random.choices(list(weights), list(weights.values()), k=steps):
            cpu = self.random.choice(self.cpus)
            getattr(self, f"step_{name}")(cpu, self.running[cpu])
        # Every thread that was woken gets to run, so that no waking's effect stays in doubt.
        while thread := self.pick("runnable"):
            self.switch(thread.cpu, "S" if self.running[thread.cpu] else "R")
        for thread in self.threads:
            if thread.state:
                self.close(thread)

    def drop(self, unwanted):
        """Takes events out of the trace, and returns them."""
        gone = [event for event in self.events if unwanted(event)]
        self.events = [event for event in self.events if not unwanted(event)]
        self.dropped += gone
        return gone

    def lose(self, cpu):
        """A stretch of one buffer overflows. The LOST record comes with the next event."""
        times = sorted({event.time for event in self.events if event.cpu == cpu})
        first = self.random.randrange(1, len(times) - 1)
        after = min(first + self.random.choice((1, 2, 5, 40)), len(times) - 1)
        start, end = times[first], times[after]
        if any(cpu == other and a <= end and start <= b for other, a, b in self.holes):
            return
        gone = self.drop(lambda event: event.cpu == cpu and start <= event.time < end)
        at = next(i for i, e in enumerate(self.events) if e.cpu == cpu and e.time == end)
        self.events.insert(at, replace(self.events[at], name="LOST", fields=dict(count=len(gone))))
        self.holes.append((cpu, times[first - 1], end))


def leaves_idle(event: Event):
    return event.name == perfwriter.SWITCH and not event.fields["prev_pid"]


def simulate(
    seed, cpus=4, threads=12, steps=1500, never=(), pinned=False, losses=0, lossy_cpus=None,
    late_cpus=(), silent_idle_cpus=(),
):
    """With `pinned`, threads stay on their CPUs and are woken from there.

    The buffers of `late_cpus` start within the first third of the trace. On `silent_idle_cpus`,
    switches out of idle are missing.
    """
    world = World(seed, cpus, threads, pinned)
    world.run(steps, never)
    for cpu in late_cpus:
        start = world.random.randrange(START, START + (world.now - START) // 3)
        world.drop(lambda event: event.cpu == cpu and event.time < start)
    world.drop(lambda event: event.cpu in silent_idle_cpus and leaves_idle(event))
    for _ in range(losses):
        world.lose(world.random.choice(lossy_cpus or world.cpus))
    return world

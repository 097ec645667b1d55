"""Small threaded programs, played out into a Recording. Each thread has a CPU of its own.

A thread is a generator. It yields a number to compute for so many microseconds, or a Sleep.
"""

import heapq
import itertools
import random
from collections import Counter, deque
from dataclasses import dataclass

from recording import Recording
from scene import A
from script import BLOCK_SOFTIRQ

MS, SECOND = 1000, 1_000_000
FUTEX = "futex_wait __x64_sys_futex do_syscall_64"
READ = "pipe_read __x64_sys_read do_syscall_64"
POLL = "ep_poll __x64_sys_epoll_wait do_syscall_64"
WAIT, WAIT_BITSET, LOCK_PI = 128, 128 + 9, 128 + 6


@dataclass
class Sleep:
    """Until it is woken; or until `timeout`, when a timer or the disk ends it."""

    stack: str = ""
    arguments: tuple = None
    timeout: int = None
    state: str = "S"
    on_disk: bool = False


def nap(length, function="rest"):
    return Sleep(f"do_nanosleep __x64_sys_clock_nanosleep | {function} main", timeout=length)


def fsync(length, function="commit"):
    stack = f"io_schedule folio_wait_writeback __x64_sys_fsync | {function} main"
    return Sleep(stack, timeout=length, state="D", on_disk=True)


class Program(Recording):
    def __init__(self, seed=None, **facts):
        """With a `seed`, every length of time is off by up to 3%."""
        super().__init__(**facts)
        self.chance = None if seed is None else random.Random(seed)
        self.now, self.current = 0, None
        self.bodies, self.asleep, self.joiners = {}, {}, {}
        self.agenda, self.order = [], itertools.count()
        self.slept = Counter()  # by stack

    def start(self, name, body, pid=A, is_command=False):
        """Called by a thread, it starts a thread of that one's process."""
        tid = A + len(self.bodies)
        self.bodies[tid] = body
        if self.current:
            self.fork(self.now, self.current - A, tid, thread=True)
            self.wakeup_new(self.now, self.current - A, tid, tid - A)
            self.run(self.now, tid)
            self.rename(self.now, tid - A, name)
        else:
            self.comms[tid], self.pids[tid] = "perf-exec" if is_command else name, pid or tid
            self.existing.append((self.pid(tid), tid, self.comms[tid]))
            self.run(0, tid)
            if is_command:
                self.exec(0, tid - A, name)
        self.plan(1, tid)
        return tid

    def plan(self, delay, tid, sleep=None):
        if self.chance:
            delay = max(round(delay * self.chance.uniform(0.97, 1.03)), 1)
        heapq.heappush(self.agenda, (self.now + delay, next(self.order), tid, sleep))

    def end_sleep(self, tid):
        since, sleep = self.asleep.pop(tid)
        self.slept[sleep.stack] += self.now - since

    def rouse(self, tid):
        self.end_sleep(tid)
        self.wake_up(self.now, tid, by=self.current)
        self.plan(1, tid)

    def join(self, tid):
        if self.bodies[tid]:
            self.joiners[tid] = self.current
            yield Sleep(f"{FUTEX} | pthread_join main", (0x7000 + 64 * tid, 9, tid))

    def step(self, tid):
        self.current = tid
        match next(self.bodies[tid], None):
            case int(length):
                self.plan(length, tid)
            case Sleep() as sleep:
                if sleep.on_disk:
                    self.block_issue(self.now, tid - A, sector=8 * tid)
                self.sleep(self.now, tid, sleep.state, sleep.stack, sleep.arguments)
                self.asleep[tid] = (self.now, sleep)
                if sleep.timeout:
                    self.plan(sleep.timeout, tid, self.asleep[tid])
            case None:
                self.bodies[tid] = None
                self.exit(self.now, tid - A)
                if tid in self.joiners:
                    self.rouse(self.joiners[tid])
                self.sleep(self.now, tid, "Z" if self.pid(tid) == tid else "X")

    def play(self, folder, length=SECOND):
        """Returns the trace's path."""
        while self.agenda and self.agenda[0][0] < length:
            self.now, _, tid, timed = heapq.heappop(self.agenda)
            if timed and self.asleep.get(tid) is not timed:
                continue
            if timed:
                self.end_sleep(tid)
            if timed and timed[1].on_disk:
                with self.softirq(self.now, tid - A, BLOCK_SOFTIRQ):
                    self.block_complete(self.now, tid - A, sector=8 * tid)
                    self.waking(self.now, tid - A, tid)
                self.run(self.now, tid)
            elif timed:
                self.ring(self.now, tid)
            self.step(tid)
        self.now = length
        for tid in list(self.asleep):
            self.end_sleep(tid)
        return self.close(length, folder)

    def slept_in(self, function):
        """In nanoseconds."""
        return 1000 * sum(time for stack, time in self.slept.items() if function in stack.split())


class Lock:
    """It passes to its waiters in turn. By default it is glibc's mutex."""

    def __init__(self, program, name, futex=(WAIT, 2), stack=f"{FUTEX} | pthread_mutex_lock"):
        self.program, self.stack = program, stack
        self.arguments = (program.variable(name), *futex)
        self.held, self.waiters = False, deque()

    def hold(self, function, *steps, state="S"):
        return self.hold_through(function, steps, state)

    def hold_through(self, function, steps, state="S"):
        if self.held:
            self.waiters.append(self.program.current)
            yield Sleep(f"{self.stack} {function} main", self.arguments, state=state)
        self.held = True
        yield from steps
        self.held = bool(self.waiters)
        if self.waiters:
            self.program.rouse(self.waiters.popleft())


class Channel:
    """A queue behind a condition variable, or behind the call that `stack` gives."""

    def __init__(self, program, name, stack=f"{FUTEX} | pthread_cond_wait", futex=(WAIT_BITSET, 0)):
        self.program, self.stack = program, f"{stack} {name} main"
        self.arguments = (program.variable(f"{name}_queue"), *futex)
        self.items, self.waiters = deque(), deque()

    def put(self, item=None):
        self.items.append(item)
        self.signal()

    def signal(self):
        if self.waiters:
            self.program.rouse(self.waiters.popleft())

    def get(self):
        while not self.items:
            self.waiters.append(self.program.current)
            yield Sleep(self.stack, self.arguments)
        return self.items.popleft()


def forever(*steps):
    return itertools.cycle(steps)

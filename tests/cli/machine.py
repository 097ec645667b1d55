"""Runs programs on a simulated scheduler, so that one can be run again with a change really made.

    def main(machine):
        child = yield Fork("job", job(machine))
        yield Compute(5 * MS)
        yield from machine.join(child)

    machine = Machine(cpus=2, factors={"job": 0.5})
    length = machine.run("main", main(machine))
    machine.script.write(path)

Unlike simulator.py, whose steps are random, threads here wait for each other for reasons. There is
one run queue, with time slices.
"""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, field

from script import Script

START = 100 * 10**9
US, MS = 10**3, 10**6
FIRST_TID = 100
CALL = 2 * US  # what a thread computes for after any wait


@dataclass
class Compute:
    time: int


@dataclass
class Sleep:
    """For so long, which the factor "cause:sleep" scales; or until a time."""

    time: int = 0
    until: int = 0


@dataclass
class Fork:
    comm: str
    program: object
    is_thread: bool = False


@dataclass
class Block:
    queue: deque


@dataclass(eq=False)
class Task:
    tid: int
    comm: str
    program: object
    parent: object = None
    left: int = CALL
    answer: object = None
    cpu: int = 0
    ended: bool = False
    joiners: deque = field(default_factory=deque)
    reapers: deque = field(default_factory=deque)
    zombies: int = 0


class Semaphore:
    """With 1 it is a lock, which is handed to whoever has waited longest."""

    def __init__(self, machine, count=0):
        self.machine, self.count, self.waiters = machine, count, deque()

    def take(self):
        if self.count:
            self.count -= 1
        else:
            yield Block(self.waiters)

    def give(self):
        if self.waiters:
            self.machine.wake(self.waiters.popleft())
        else:
            self.count += 1
        yield Compute(CALL)


class Pipe:
    def __init__(self, machine, size):
        self.room, self.filled = Semaphore(machine, size), Semaphore(machine)
        self.items = deque()

    def put(self, item):
        yield from self.room.take()
        self.items.append(item)
        yield from self.filled.give()

    def get(self):
        yield from self.filled.take()
        item = self.items.popleft()
        yield from self.room.give()
        return item


class Machine:
    def __init__(self, cpus, factors=(), time_slice=MS):
        self.factors, self.time_slice = dict(factors), time_slice
        self.now, self.cpu = START, 0
        self.running, self.ready = [None] * cpus, deque()
        self.agenda, self.order = [], itertools.count()
        self.tids = itertools.count(FIRST_TID + 1)
        self.script = Script({FIRST_TID: "launcher"}, running={0: FIRST_TID})
        for cpu in range(cpus):
            self.tick(cpu)

    def stamp(self):
        self.now += 1
        return self.now

    def tick(self, cpu, task=None):
        self.script.hrtimer_entry(self.stamp(), cpu)
        if task:
            self.wake(task, cpu)
        self.script.hrtimer_exit(self.stamp(), cpu)

    def after(self, time, action, *arguments):
        heapq.heappush(self.agenda, (self.now + time, next(self.order), action, arguments))

    @property
    def current(self):
        return self.running[self.cpu]

    def wake(self, task, cpu=None):
        self.script.waking(self.stamp(), self.cpu if cpu is None else cpu, task.tid, task.cpu)
        task.left = CALL
        self.ready.append(task)

    def join(self, task):
        if not task.ended:
            yield Block(task.joiners)

    def reap(self):
        """Waits for whichever child ends first."""
        task = self.current
        if not task.zombies:
            yield Block(task.reapers)
        task.zombies -= 1

    def switch(self, cpu, state):
        task = self.running[cpu] = self.ready.popleft() if self.ready else None
        self.script.switch(self.stamp(), cpu, task.tid if task else 0, state)
        if task:
            task.cpu = cpu
            self.go_on(cpu)

    def go_on(self, cpu):
        task = self.running[cpu]
        time = min(task.left, self.time_slice)
        task.left -= time
        self.after(time, self.step, cpu)

    def fork(self, fork):
        child = Task(next(self.tids), fork.comm, fork.program, self.current)
        self.script.fork(self.stamp(), self.cpu, child.tid, fork.is_thread, fork.comm)
        self.script.wakeup_new(self.stamp(), self.cpu, child.tid)
        self.ready.append(child)
        return child

    def exit(self, task):
        task.ended = True
        self.script.exit(self.stamp(), self.cpu)
        if task.parent:
            task.parent.zombies += 1
        for waiter in (*task.joiners, *(task.parent.reapers if task.parent else ())):
            self.wake(waiter)
        if task.parent:
            task.parent.reapers.clear()
        self.switch(self.cpu, "Z")
        if not task.parent:
            self.end = self.now

    def step(self, cpu):
        self.cpu, task = cpu, self.running[cpu]
        if task.left:
            if self.ready:
                self.ready.append(task)
                return self.switch(cpu, "R")
            return self.go_on(cpu)
        try:
            wish, task.answer = task.program.send(task.answer), None
        except StopIteration:
            return self.exit(task)
        match wish:
            case Compute(time):
                task.left = max(round(time * self.factors.get(task.comm, 1)), 1)
                self.go_on(cpu)
            case Fork():
                task.answer, task.left = self.fork(wish), CALL
                self.go_on(cpu)
            case Sleep(time, until):
                time = until - self.now if until else time * self.factors.get("cause:sleep", 1)
                self.after(max(round(time), US), self.tick, cpu, task)
                self.switch(cpu, "S")
            case Block(queue):
                queue.append(task)
                self.switch(cpu, "S")

    def run(self, comm, program):
        """Returns the program's life, from its fork to its last switch."""
        self.fork(Fork(comm, program))
        start = self.script.events[-2].time
        self.switch(0, "S")
        while self.agenda:
            time, _, action, arguments = heapq.heappop(self.agenda)
            self.now = max(self.now, time)
            action(*arguments)
            for cpu, task in enumerate(self.running):
                if not task and self.ready:
                    self.switch(cpu, "R")
        self.now += MS
        self.script.waking(self.stamp(), 0, FIRST_TID)
        for cpu in range(len(self.running)):
            self.tick(cpu)
        return self.end - start

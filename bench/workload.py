"""A seeded model of a busy machine with 32 CPUs, which gives the events that its kernel would.

The load is like that of tools/lab/recipes/large.sh, with a server and a build beside it. A thread's
program is a generator: it yields the nanoseconds that it computes for, or the Sleep that it begins.
"""

import heapq
import itertools
import random
from collections import deque
from dataclasses import dataclass, field
from typing import Callable, Iterator, NamedTuple

CPUS = 32
US, MS, START = 10**3, 10**6, 100 * 10**9
TICK, TICKS_A_SAMPLE = 4 * MS, 3
HARDIRQ, SOFTIRQ, SCHED_SOFTIRQ = 0x08, 0x10, 7
PRIORITY = 120
# prev_state, as Linux 6.1 has it.
RUNNABLE, SLEEPING, UNINTERRUPTIBLE, ZOMBIE, IDLE_WORKER, PREEMPTED = 0, 1, 2, 0x20, 0x80, 0x100
SYSTEM_CALL = "do_syscall_64 entry_SYSCALL_64_after_hwframe"


class Sleep(NamedTuple):
    """A stack is the kernel's functions, a bar, and the program's; each innermost first."""

    state: int
    stack: str
    argument: int = 0


def call(kernel: str, user: str, argument: int = 0, state: int = SLEEPING) -> Sleep:
    return Sleep(state, f"{kernel} {SYSTEM_CALL} | {user} start_thread clone3", argument)


IDLE = Sleep(RUNNABLE, "do_idle cpu_startup_entry start_secondary secondary_startup_64")
PREEMPTION = Sleep(PREEMPTED, "exit_to_user_mode_prepare irqentry_exit | compute work main")
YIELD = call("__do_sys_sched_yield", "sched_yield spin", state=RUNNABLE)
EXIT = call("do_task_dead do_exit do_group_exit", "_exit", state=ZOMBIE)
NAP = call("do_nanosleep hrtimer_nanosleep __x64_sys_clock_nanosleep", "clock_nanosleep pause")
SYNC = call("io_schedule folio_wait_bit ext4_sync_file", "fsync log", 5, UNINTERRUPTIBLE)
NO_WORK = Sleep(IDLE_WORKER, "worker_thread kthread ret_from_fork")
PIPE = "pipe_read vfs_read ksys_read"
SOCKET = "schedule_timeout unix_stream_read_generic sock_read_iter vfs_read ksys_read"
FUTEX = "futex_wait_queue futex_wait do_futex __x64_sys_futex"

Program = Iterator[int | Sleep]


@dataclass(eq=False, slots=True)
class Thread:
    tid: int
    pid: int
    comm: bytes
    cpu: int
    program: Program
    work: int = 0  # what is left of its present computing


class Event(NamedTuple):
    """`values` are a tracepoint's fields, in their order."""

    time: int
    cpu: int
    name: str
    thread: Thread
    values: tuple[int | bytes, ...]
    flags: int = 0
    sleep: Sleep | None = None


@dataclass
class Semaphore:
    sleep: Sleep
    count: int = 0
    waiters: deque[Thread] = field(default_factory=deque)


class Machine:
    def __init__(self, seed: int):
        self.chance = random.Random(seed)
        self.now, self.order, self.tids = START, itertools.count(), itertools.count(1000)
        self.pending: list[Event] = []
        # What goes on at a time. Each yields how long it then has to wait, or None to be resumed.
        self.agenda: list[tuple[int, int, Iterator[int | None]]] = []
        self.idlers = [Thread(0, 0, b"swapper/%d" % cpu, cpu, iter(())) for cpu in range(CPUS)]
        self.running = list(self.idlers)
        self.queues: list[deque[Thread]] = [deque() for _ in range(CPUS)]
        self.schedulers = [self.schedule(cpu) for cpu in range(CPUS)]
        self.parked = [True] * CPUS
        self.current = self.idlers[0]
        self.existing: list[tuple[int, int, bytes]] = []
        start_load(self)

    def events(self, switches: int) -> Iterator[Event]:
        """In the order of time."""
        while switches > 0:
            time, _, activity = heapq.heappop(self.agenda)
            self.now = max(self.now, time)
            if (delay := next(activity, None)) is not None:
                self.after(delay, activity)
            for event in self.pending:
                switches -= event.name == "sched_switch"
                yield event
            self.pending.clear()

    def about(self, mean: int) -> int:
        return mean // 2 + int(self.chance.expovariate(2 / mean))

    def after(self, delay: int, activity: Iterator[int | None]) -> None:
        heapq.heappush(self.agenda, (self.now + delay, next(self.order), activity))

    def emit(
        self, cpu: int, name: str, *values: int | bytes, flags: int = 0, sleep: Sleep | None = None
    ) -> None:
        self.now += 1
        self.pending.append(Event(self.now, cpu, name, self.running[cpu], values, flags, sleep))

    def switch(self, cpu: int, new: Thread, sleep: Sleep) -> None:
        old = self.running[cpu]
        if new is not old:
            leaver, comer = (old.comm, old.tid, PRIORITY), (new.comm, new.tid, PRIORITY)
            self.emit(cpu, "sched_switch", *leaver, sleep.state, *comer, sleep=sleep)
            self.running[cpu] = new

    def timer(self, cpu: int, woken: Thread | None = None) -> None:
        self.emit(cpu, "hrtimer_expire_entry", 0xC000 + cpu, self.now, 0, flags=HARDIRQ)
        if woken:
            self.wake(cpu, woken, flags=HARDIRQ)
        self.emit(cpu, "hrtimer_expire_exit", 0xC000 + cpu, flags=HARDIRQ)

    def tick(self, cpu: int, number: int) -> None:
        self.timer(cpu)
        self.emit(cpu, "softirq_entry", SCHED_SOFTIRQ, flags=SOFTIRQ)
        self.emit(cpu, "softirq_exit", SCHED_SOFTIRQ, flags=SOFTIRQ)
        if not number % TICKS_A_SAMPLE:
            self.emit(cpu, "cpu-clock")

    def schedule(self, cpu: int) -> Iterator[int | None]:
        """Threads take turns, and the tick preempts one if another waits."""
        queue, sleep = self.queues[cpu], IDLE
        while True:
            if not queue:
                self.switch(cpu, self.idlers[cpu], sleep)
                sleep, self.parked[cpu] = IDLE, True
                yield None
            thread = queue.popleft()
            self.switch(cpu, thread, sleep)
            while True:
                self.current = thread
                step = thread.work or next(thread.program)
                if isinstance(step, Sleep):
                    sleep = step
                    break
                ticks, since = divmod(self.now + cpu * TICK // CPUS, TICK)
                thread.work = max(step - (TICK - since), 0)
                yield step - thread.work
                if thread.work:
                    self.tick(cpu, ticks)
                    if queue:
                        sleep = PREEMPTION
                        break
            if sleep.state in (RUNNABLE, PREEMPTED):
                queue.append(thread)

    def enqueue(self, thread: Thread) -> None:
        self.queues[thread.cpu].append(thread)
        if self.parked[thread.cpu]:
            self.parked[thread.cpu] = False
            self.after(self.about(3 * US), self.schedulers[thread.cpu])

    def wake(self, cpu: int, thread: Thread, flags: int = 0) -> None:
        task = (thread.comm, thread.tid, PRIORITY)
        self.emit(cpu, "sched_waking", *task, thread.cpu, flags=flags)
        if not self.parked[thread.cpu] and self.parked[other := self.chance.randrange(CPUS)]:
            self.emit(cpu, "sched_migrate_task", *task, thread.cpu, other, flags=flags)
            thread.cpu = other
        self.enqueue(thread)

    def new_thread(self, comm: str, program: Program, pid: int = 0) -> Thread:
        tid = next(self.tids)
        return Thread(tid, pid or tid, comm.encode(), self.chance.randrange(CPUS), program)

    def start(self, comm: str, programs: list[Program]) -> None:
        """A process that was there before the trace."""
        pid = 0
        for program in programs:
            thread = self.new_thread(comm, program, pid)
            pid = thread.pid
            self.existing.append((pid, thread.tid, thread.comm))
            self.enqueue(thread)

    # What programs call.

    def post(self, semaphore: Semaphore) -> None:
        if semaphore.waiters:
            self.wake(self.current.cpu, semaphore.waiters.popleft())
        else:
            semaphore.count += 1

    def take(self, semaphore: Semaphore, work: int) -> Program:
        if semaphore.count:
            semaphore.count -= 1
        else:
            semaphore.waiters.append(self.current)
            yield semaphore.sleep
        yield self.about(work)

    def nap(self, length: int, sleep: Sleep = NAP) -> Sleep:
        def ring(thread: Thread) -> Iterator[None]:
            self.timer(thread.cpu, thread)
            yield None

        self.after(self.about(length), ring(self.current))
        return sleep

    def fork(self, comm: str, program: Program, ended: Semaphore) -> None:
        def life() -> Program:
            yield self.about(200 * US)
            child.comm = comm.encode()
            self.emit(child.cpu, "sched_process_exec", b"/bin/" + child.comm, child.tid, child.tid)
            yield from program
            self.emit(child.cpu, "sched_process_exit", child.comm, child.tid, PRIORITY)
            self.post(ended)
            yield EXIT

        parent = self.current
        child = self.new_thread(parent.comm.decode(), life())
        self.emit(parent.cpu, "sched_process_fork", parent.comm, parent.tid, child.comm, child.tid)
        self.emit(parent.cpu, "sched_wakeup_new", child.comm, child.tid, PRIORITY, child.cpu)
        self.enqueue(child)


def forever(step: Callable[..., Program], *arguments: object) -> Program:
    while True:
        yield from step(*arguments)


def start_pipes(machine: Machine) -> None:
    def pass_on(own: Semaphore, other: Semaphore) -> Program:
        yield from machine.take(own, 15 * US)
        machine.post(other)
        yield machine.about(5 * US)

    for _ in range(4):
        ends = [Semaphore(call(PIPE, "read pass_on", 3 + end), end) for end in range(2)]
        machine.start("pipe", [forever(pass_on, *ends), forever(pass_on, *ends[::-1])])


def start_messaging(machine: Machine) -> None:
    def send(room: Semaphore, inboxes: list[Semaphore]) -> Program:
        for inbox in inboxes:
            yield from machine.take(room, 40 * US)
            machine.post(inbox)

    def receive(room: Semaphore, inbox: Semaphore) -> Program:
        yield from machine.take(inbox, 60 * US)
        machine.post(room)

    for _ in range(3):
        room = Semaphore(call("sock_alloc_send_pskb unix_stream_sendmsg", "write send", 4), 30)
        inboxes = [Semaphore(call(SOCKET, "read receive", 5 + i)) for i in range(20)]
        for inbox in inboxes:
            machine.start("sender", [forever(send, room, inboxes)])
            machine.start("receiver", [forever(receive, room, inbox)])


def start_server(machine: Machine) -> None:
    requests: deque[Semaphore] = deque()
    jobs = Semaphore(call(FUTEX, "pthread_cond_wait next_job serve", 0x7F0000001000))
    locks = [
        [Semaphore(call(FUTEX, f"lll_lock_wait handler_{i} serve", 0x7F0000002000 + 64 * i), 1)]
        * (32 // (i + 1))
        for i in range(32)
    ]
    by_heat = list(itertools.chain(*locks))

    def ask(reply: Semaphore) -> Program:
        yield machine.nap(2 * MS)
        requests.append(reply)
        machine.post(jobs)
        yield from machine.take(reply, 10 * US)

    def serve() -> Program:
        yield from machine.take(jobs, 60 * US)
        reply, lock = requests.popleft(), machine.chance.choice(by_heat)
        yield from machine.take(lock, 40 * US)
        if machine.chance.random() < 0.01:
            yield machine.nap(MS, SYNC)
        machine.post(lock)
        machine.post(reply)

    machine.start("server", [forever(serve) for _ in range(64)])
    replies = (Semaphore(call(SOCKET, "read ask", 10 + i)) for i in range(100))
    machine.start("client", [forever(ask, reply) for reply in replies])


def start_build(machine: Machine) -> None:
    def compile_file() -> Program:
        for _ in range(machine.chance.randrange(1, 6)):
            yield machine.about(2 * MS)
            yield machine.nap(300 * US, SYNC)

    def make(ended: Semaphore) -> Program:
        machine.fork(machine.chance.choice(("cc1", "as", "ld")), compile_file(), ended)
        yield from machine.take(ended, 100 * US)

    for _ in range(3):
        machine.start("make", [forever(make, Semaphore(call("do_wait kernel_wait4", "wait4")))])


def start_load(machine: Machine) -> None:
    def spin() -> Program:
        yield machine.about(30 * US)
        yield YIELD

    def chore(period: int, sleep: Sleep) -> Program:
        yield machine.about(20 * US)
        yield machine.nap(period, sleep)

    for start in (start_pipes, start_messaging, start_server, start_build):
        start(machine)
    machine.start("spinner", [forever(spin) for _ in range(4)])
    for cpu in range(CPUS):
        machine.start(f"kworker/{cpu}:1", [forever(chore, 50 * MS, NO_WORK)])
    for number in range(60):
        machine.start(f"daemon-{number}", [forever(chore, 500 * MS, NAP)])

"""Short scripts for the tests of `why` and `latency`, with times in whole microseconds.

    scene = Scene({A: "A", B: "B"})
    scene.run(0, A)         # each thread has a CPU of its own, unless `cpu` names another
    scene.sleep(3, A)
    scene.wake_up(6, A, by=B)

Events of one microsecond happen in the order of the script: a nanosecond apart in perf.data, and
at equal times in text.
"""

from collections import Counter
from contextlib import contextmanager

from script import HARDIRQ, NET_RX_SOFTIRQ, SOFTIRQ, Script
from support import seconds

US, MS = 10**3, 10**6
ZERO = 100 * 10**9
A, B, C, D, E = range(11, 16)
NAMES = dict(zip((A, B, C, D, E), "ABCDE"))
CONTEXTS = {0: ".", SOFTIRQ: "s", HARDIRQ: "h", HARDIRQ | SOFTIRQ: "H"}
WAKE_TEXT = "comm={comm} pid={pid} prio={prio} target_cpu={target_cpu:03}"
PACKET_TEXT = "dev={name} skbaddr={skbaddr:#x} len={len}"
FIELD_TEXTS = {
    "sched_switch": "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} "
    "prev_state={prev_state} ==> next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}",
    "sched_waking": WAKE_TEXT,
    "sched_wakeup": WAKE_TEXT,
    "sched_wakeup_new": WAKE_TEXT,
    "sched_process_fork": "comm={parent_comm} pid={parent_pid} child_comm={child_comm} "
    "child_pid={child_pid}",
    "sched_process_exit": "comm={comm} pid={pid} prio={prio}",
    "irq_handler_entry": "irq={irq} name={name}",
    "irq_handler_exit": "irq={irq} ret=handled",
    "softirq_entry": "vec={vec} [action=ANY]",
    "softirq_exit": "vec={vec} [action=ANY]",
    "hrtimer_expire_entry": "hrtimer={hrtimer:#x} function=hrtimer_wakeup now={now}",
    "hrtimer_expire_exit": "hrtimer={hrtimer:#x}",
    "net_dev_queue": PACKET_TEXT,
    "netif_receive_skb": PACKET_TEXT,
}


def limit(start, end, zero=ZERO, unit=US):
    return "--time-limit", f"{seconds(zero + start * unit)}:{seconds(zero + end * unit)}"


def joined(stretches):
    """(start, end, ...) tuples without the empty ones, and with equal neighbours as one."""
    result = []
    for start, end, *what in stretches:
        if result and result[-1][1:] == (start, *what):
            start = result.pop()[0]
        if start < end:
            result.append((start, end, *what))
    return result


def segments(wakeline, trace, thread, *options):
    """The rows of `why --segments`, checked to have no gap or overlap."""
    rows = wakeline.csv("why", trace, "--thread", thread, "--segments", *options)
    assert [row["start_ns"] for row in rows[1:]] == [row["end_ns"] for row in rows[:-1]]
    assert all(row["start_ns"] < row["end_ns"] for row in rows)
    return rows


def path(wakeline, trace, thread, start, end, *options, columns=("tid", "state")):
    """A scene's path as (start, end, tid, state), in its microseconds."""
    rows = segments(wakeline, trace, thread, *limit(start, end), *options)
    return joined(
        ((row["start_ns"] - ZERO) // US, (row["end_ns"] - ZERO) // US, *map(row.get, columns))
        for row in rows
    )


def table(rows, *columns):
    """Some columns of CSV rows, with durations to the nearest microsecond."""

    def cell(row, column):
        value = row[column]
        return round(value / US) if column.endswith("_ns") and value is not None else value

    return [tuple(cell(row, column) for column in columns) for row in rows]


class Scene(Script):
    def __init__(self, comms=NAMES, **facts):
        super().__init__(comms, **facts)
        self.events_at = Counter()
        self.headings = []

    def add(self, time, cpu, event, fields):
        self.events_at[time] += 1
        self.headings.append(f"{self.comm(self.running[cpu], cpu)}-{self.running[cpu]}")
        return super().add(ZERO + time * US + self.events_at[time] - 1, cpu, event, fields)

    def cpu_of(self, tid):
        running = (cpu for cpu, other in self.running.items() if other == tid)
        return next(running, tid - A)

    def run(self, time, tid, cpu=None):
        self.switch(time, tid - A if cpu is None else cpu, tid)

    def sleep(self, time, tid, state="S"):
        self.switch(time, self.cpu_of(tid), 0, state)

    def wake_up(self, time, tid, by):
        """`by` wakes it, and it runs at once."""
        self.waking(time, self.cpu_of(by), tid, tid - A)
        self.run(time, tid)

    def spawn(self, time, child, by, runs=None, **how):
        self.fork(time, self.cpu_of(by), child, comm=NAMES.get(child), **how)
        self.wakeup_new(time, self.cpu_of(by), child, child - A)
        self.run(runs or time, child)

    def finish(self, time, tid, parent):
        """It exits, and that ends its parent's wait."""
        self.exit(time, self.cpu_of(tid))
        self.wake_up(time, parent, by=tid)
        self.sleep(time, tid, "Z" if self.pid(tid) == tid else "X")

    @contextmanager
    def softirq(self, time, cpu, vector):
        self.softirq_entry(time, cpu, vector)
        yield
        self.softirq_exit(time, cpu, vector)

    @contextmanager
    def irq(self, time, cpu, name):
        self.irq_entry(time, cpu, 24, name)
        yield
        self.irq_exit(time, cpu, 24)

    def ring(self, time, tid):
        """Its timer expires."""
        self.hrtimer_entry(time, tid - A)
        self.waking(time, tid - A, tid)
        self.hrtimer_exit(time, tid - A)
        self.run(time, tid)

    def send(self, time, tid, packet):
        self.net_send(time, self.cpu_of(tid), packet, "lo")

    def deliver(self, time, tid, packet, device="lo"):
        with self.softirq(time, tid - A, NET_RX_SOFTIRQ):
            self.net_receive(time, tid - A, packet, device)
            self.waking(time, tid - A, tid)
        self.run(time, tid)

    def text(self, flags=True):
        """As the kernel's `trace` file has it."""
        lines = ["# tracer: nop\n"]
        for event, heading in sorted(zip(self.events, self.headings), key=lambda e: e[0].time):
            name = event.name.partition(":")[2]
            if name:
                context = CONTEXTS[event.fields["common_flags"]]
                column = f"d.{context}1. " if flags else ""
                lines.append(
                    f"{heading:>24} [{event.cpu:03}] {column}{seconds(event.time)[:-3]}: "
                    f"{name}: {FIELD_TEXTS[name].format(**event.fields)}\n"
                )
        return "".join(lines)

    def save(self, folder, form="perf", **options):
        """`form` is "perf" or "text". Returns the trace's path."""
        if form == "perf":
            return self.write(folder / "scene.data", **options)
        (folder / "scene.txt").write_text(self.text(**options))
        return folder / "scene.txt"

"""What a kernel did, written down event by event, for perfwriter to record.

    script = Script({10: "reader", 11: "writer"})
    script.switch(1000, 0, 10)              # time, CPU, who comes in
    script.switch(2000, 0, 11, "S")         # and the state in which the last one leaves
    script.waking(3000, 0, 10)              # by whoever runs on that CPU
    script.irq_entry(4000, 0, 24, "nvme0")  # sets common_flags until irq_exit
    script.write(tmp_path / "perf.data", kernel="4.4", form="pipe")

Each CPU's events are scripted in time order. A CPU starts idle, unless `running` says otherwise.
"""

from collections import defaultdict

import perfwriter
from perfwriter import Event
from tracepoints import FULL_NAME

HARDIRQ, SOFTIRQ, NMI = 0x08, 0x10, 0x40
TIMER_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, TASKLET_SOFTIRQ = 1, 3, 4, 6
DISK = 8 << 20  # sda, as the kernel encodes a device number


class Script:
    def __init__(self, comms=(), pids=(), priorities=(), running=()):
        """Each argument is a dict: by tid, but `running` gives a tid by CPU."""
        self.comms, self.pids, self.priorities = dict(comms), dict(pids), dict(priorities)
        self.running = defaultdict(int, running)
        self.contexts = defaultdict(list)
        self.events = []
        self.existing = [(self.pid(tid), tid, comm) for tid, comm in self.comms.items()]

    def write(self, path, **options):
        """The options are those of perfwriter.Options. Returns `path`."""
        return perfwriter.write(path, self.events, self.existing, **options)

    def pid(self, tid):
        return self.pids.get(tid, tid)

    def comm(self, tid, cpu=0):
        return self.comms.get(tid, f"task-{tid}") if tid else f"swapper/{cpu}"

    def task(self, tid, cpu=0, prefix=""):
        fields = {"comm": self.comm(tid, cpu), "pid": tid, "prio": self.priorities.get(tid, 120)}
        return {prefix + name: value for name, value in fields.items()}

    def add(self, time, cpu, event, fields):
        tid = self.running[cpu]
        self.events.append(Event(time, cpu, self.pid(tid), tid, event, fields))
        return self.events[-1]

    def tracepoint(self, time, cpu, event, flags=None, **fields):
        """`flags` replaces the common_flags of the interrupts that are under way."""
        if flags is None:
            flags = sum(set(self.contexts[cpu]))
        common = {"common_flags": flags, "common_pid": self.running[cpu]}
        if event == "sys_enter":  # an address on the stack of a 64-bit program
            fields.setdefault("arg0", 0x7FFC00001000)
        return self.add(time, cpu, FULL_NAME[event], common | fields)

    def switch(self, time, cpu, tid, state="R"):
        """`state` is a name that tracepoints.Kernel.state takes, or a raw value."""
        fields = self.task(self.running[cpu], cpu, "prev_") | self.task(tid, cpu, "next_")
        event = self.tracepoint(time, cpu, "sched_switch", prev_state=state, **fields)
        if state == "X":  # already reaped, so perf finds no number for it
            event.pid = event.tid = -1
        self.running[cpu], event.next_pid = tid, self.pid(tid)
        return event

    def wake(self, event, time, cpu, tid, target=None, flags=None):
        target = cpu if target is None else target
        fields = self.task(tid) | {"success": 1, "target_cpu": target}
        return self.tracepoint(time, cpu, event, flags, **fields)

    def waking(self, time, cpu, tid, target=None, flags=None):
        return self.wake("sched_waking", time, cpu, tid, target, flags)

    def wakeup(self, time, cpu, tid, target=None, flags=None):
        return self.wake("sched_wakeup", time, cpu, tid, target, flags)

    def wakeup_new(self, time, cpu, tid, target=None):
        return self.wake("sched_wakeup_new", time, cpu, tid, target)

    def migrate(self, time, cpu, tid, origin, destination):
        fields = self.task(tid) | {"orig_cpu": origin, "dest_cpu": destination}
        return self.tracepoint(time, cpu, "sched_migrate_task", **fields)

    def fork(self, time, cpu, child, thread=False, comm=None):
        """The FORK record and the tracepoint. With `thread`, the child joins its parent's PID."""
        parent = self.running[cpu]
        self.comms[child] = comm or self.comm(parent)
        self.pids[child] = self.pid(parent) if thread else child
        family = dict(pid=self.pid(child), ppid=self.pid(parent), tid=child, ptid=parent)
        self.add(time, cpu, "FORK", family)
        fields = self.task(parent, cpu, "parent_") | self.task(child, cpu, "child_")
        del fields["parent_prio"], fields["child_prio"]
        return self.tracepoint(time, cpu, "sched_process_fork", **fields)

    def rename(self, time, cpu, comm, by_exec=False):
        tid = self.running[cpu]
        self.comms[tid] = comm
        return self.add(time, cpu, "COMM", dict(comm=comm, by_exec=by_exec))

    def exec(self, time, cpu, comm):
        """A thread that is not its process's leader takes the leader's tid."""
        old = self.running[cpu]
        tid = self.running[cpu] = self.pid(old)
        self.rename(time, cpu, comm, by_exec=True)
        fields = dict(filename=f"/bin/{comm}", pid=tid, old_pid=old)
        return self.tracepoint(time, cpu, "sched_process_exec", **fields)

    def exit(self, time, cpu):
        """The tracepoint and the EXIT record. A switch in state X or Z is still to come."""
        tid = self.running[cpu]
        event = self.tracepoint(time, cpu, "sched_process_exit", **self.task(tid))
        self.add(time, cpu, "EXIT", dict(pid=self.pid(tid), ppid=1, tid=tid, ptid=1))
        return event

    def enter(self, context, time, cpu, event, **fields):
        self.contexts[cpu].append(context)
        return self.tracepoint(time, cpu, event, **fields)

    def leave(self, time, cpu, event, **fields):
        added = self.tracepoint(time, cpu, event, **fields)
        self.contexts[cpu].pop()
        return added

    def irq_entry(self, time, cpu, irq, name):
        return self.enter(HARDIRQ, time, cpu, "irq_handler_entry", irq=irq, name=name)

    def irq_exit(self, time, cpu, irq):
        return self.leave(time, cpu, "irq_handler_exit", irq=irq, ret=1)

    def softirq_entry(self, time, cpu, vector):
        return self.enter(SOFTIRQ, time, cpu, "softirq_entry", vec=vector)

    def softirq_exit(self, time, cpu, vector):
        return self.leave(time, cpu, "softirq_exit", vec=vector)

    def hrtimer_entry(self, time, cpu):
        return self.enter(HARDIRQ, time, cpu, "hrtimer_expire_entry", hrtimer=0xC000, now=time)

    def hrtimer_exit(self, time, cpu):
        return self.leave(time, cpu, "hrtimer_expire_exit", hrtimer=0xC000)

    def block_issue(self, time, cpu, sector, dev=DISK, rwbs="R"):
        fields = dict(dev=dev, sector=sector, nr_sector=8, bytes=4096, rwbs=rwbs)
        comm = self.comm(self.running[cpu], cpu)
        return self.tracepoint(time, cpu, "block_rq_issue", comm=comm, **fields)

    def block_complete(self, time, cpu, sector, dev=DISK, rwbs="R"):
        fields = dict(dev=dev, sector=sector, nr_sector=8, rwbs=rwbs)
        return self.tracepoint(time, cpu, "block_rq_complete", **fields)

    def net_send(self, time, cpu, packet, device="eth0"):
        return self.tracepoint(time, cpu, "net_dev_queue", skbaddr=packet, len=64, name=device)

    def net_receive(self, time, cpu, packet, device="eth0"):
        return self.tracepoint(time, cpu, "netif_receive_skb", skbaddr=packet, len=64, name=device)

    def sample(self, time, cpu, event="cycles", **fields):
        """A counter's sample. `fields` may give ip, period, callchain and counters."""
        return self.add(time, cpu, event, fields)

    def lost(self, time, cpu, count):
        """The LOST record that ends a hole in this CPU's buffer."""
        return self.add(time, cpu, "LOST", dict(count=count))
